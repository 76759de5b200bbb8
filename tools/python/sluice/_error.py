class Error(Exception):
    """Every failure of Sluice's. The message names the file, line or flag, and the remedy.

    `kind` is "usage", "input", "damaged", "budget", "system", "diverged", "interrupted" or
    "network".
    """

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message, kind)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[0])
