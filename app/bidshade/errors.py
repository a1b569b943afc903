class UserError(Exception):
    """Something the user can put right. Commands print its message as one line."""


class NewerFormat(UserError):
    """Stored state was written by a later release, and must be left as it is."""
