"""One module for each way to log in. `registry` finds the `LOGINS` of every module here."""
