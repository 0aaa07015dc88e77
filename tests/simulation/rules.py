class RuleBroken(AssertionError):
    def __init__(self, rule, message):
        super().__init__(f"rule {rule}: {message}")
        self.rule = rule


def require(rule, holds, message):
    if not holds:
        raise RuleBroken(rule, message)
