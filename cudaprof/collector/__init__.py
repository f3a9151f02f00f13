"""Running a program under our CUPTI collector or under Nsight Systems."""
