"""What the timeline shows, without the painting."""
