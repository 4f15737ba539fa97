"""The tools of reminders.lisp, over invented data."""

OUTBOX: list[tuple[str, str]] = []


def find_customer(name: str) -> dict[str, str]:
    """The customer with this name."""
    return {"name": name, "email": f"{name.split()[0].lower()}@example.com"}


def send_email(to: str, subject: str) -> bool:
    """Queues an email, and says whether it was accepted."""
    OUTBOX.append((to, subject))
    return True


TOOLS = {"find-customer": find_customer, "send-email": send_email}
