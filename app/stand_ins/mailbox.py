"""A mail server that delivers to a table."""

from app.stand_ins.models import MailRow, sandbox
from steps.database import insert_new
from steps.mailer import Mail


class Mailbox:
    def send(self, mail: Mail) -> None:
        with sandbox.begin() as session:
            insert_new(session, MailRow, **mail.model_dump())
