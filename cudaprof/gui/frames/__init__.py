"""The frame debugger: one more view of a session, made of the tables' and the debugger's parts."""
