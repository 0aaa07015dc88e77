"""The seven rules that must hold, whatever is run and whatever fails."""

RULES = {
    1: "Clients of a served name lose no more replicas than max_unavailable, and no request is cut",
    2: "No client meets a version that has not passed its gate",
    3: "Access is always today's: a secret that was replaced never works again, and is kept on no host",
    4: "Nothing old is deleted until its successor serves, and what fails goes back",
    5: "Exit code 0 means that the fleet is as it was asked to be, and a run changes only what it was asked to",
    6: "When faults stop, one run reaches what is wanted, and the next changes nothing",
    7: "One service's trouble harms no other",
}


class RuleBroken(AssertionError):
    def __init__(self, rule, message):
        super().__init__(f"rule {rule}: {message}")
        self.rule = rule


def require(rule, holds, message):
    if not holds:
        raise RuleBroken(rule, message)


def names_of(things):
    return ", ".join(sorted({str(thing) for thing in things})) or "none"
