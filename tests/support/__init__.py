"""What the end-to-end tests share: a user at the command line, a person at the browser, and the apps."""
