"""Results as text, CSV, JSON, Markdown and HTML, and exports for other tools."""
