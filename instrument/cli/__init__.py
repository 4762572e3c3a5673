"""The `lumitomo` command. Heavy imports wait inside the commands, so that it starts at once."""
