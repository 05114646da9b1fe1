"""PLAIN and SCRAM: a user name and a password."""

from elman.logins.login import Credentials, Kind, Login, LoginKey, Password
from elman.text import printable


class _PasswordLogin(Login):
    keys = (
        LoginKey(
            "sasl_username",
            aliases=("sasl.username", "sasl_plain_username"),
            jaas=("username",),
            required=True,
            shared=False,
        ),
        LoginKey(
            "sasl_password",
            Kind.SECRET,
            aliases=("sasl.password", "sasl_plain_password"),
            jaas=("password",),
            required=True,
            shared=False,
        ),
    )
    # A line that is copied from a broker also lists the users that the broker accepts.
    harmless_options = r"(user_.*|serviceName)=.*|tokenauth=false"

    @property
    def user(self) -> str | None:
        return self.settings.get("sasl_username")

    @property
    def principal(self) -> str | None:
        return self.user

    def credentials(self, host: str) -> Password:
        return Password(self.settings["sasl_username"], self.settings["sasl_password"])

    def explain_refusal(self, credentials: Credentials) -> str:
        user, advice = printable(self.user or ""), "check sasl_username and the password"
        return f"wrong user name or password for {user} with {self.name}; {advice}"


class Plain(_PasswordLogin):
    names = ("PLAIN",)
    java_classes = ("PlainLoginModule",)


class Scram(_PasswordLogin):
    names = ("SCRAM-SHA-256", "SCRAM-SHA-512")
    java_classes = ("ScramLoginModule",)
    sends_secret = False


LOGINS = (Plain, Scram)
