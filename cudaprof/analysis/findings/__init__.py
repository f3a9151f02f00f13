"""Where the time of the steady state goes, and what to fix first."""
