"""OAUTHBEARER with a token that another program keeps in a file."""

import time
from pathlib import Path

from elman.logins.login import Credentials, Kind, Login, LoginError, LoginKey, Token
from elman.logins.tokens import expiry_of, is_token


class TokenFile(Login):
    """The file is read for every login, so it may be replaced while elman runs."""

    names = ("OAUTHBEARER",)
    keys = (LoginKey("sasl_token_file", Kind.FILE, required=True, shared=False),)
    java_classes = ("FileJwtRetriever",)

    def credentials(self, host: str) -> Token:
        path = self.settings["sasl_token_file"]
        try:
            text = Path(path).read_bytes().decode("latin-1").strip()
        except OSError as error:
            raise LoginError(f"cannot read sasl_token_file {path}: {error.strerror}") from None
        if not is_token(text):
            raise LoginError(f"sasl_token_file {path} must hold one token and nothing else")
        return Token(text)

    def explain_refusal(self, credentials: Credentials) -> str:
        """Expiry is not checked before the broker has refused, since this host's clock may be off."""
        assert isinstance(credentials, Token)
        path, expiry = self.settings["sasl_token_file"], expiry_of(credentials.text)
        if expiry is not None and 0 <= expiry <= time.time():
            when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(expiry))
            return f"the token in {path} expired at {when}; write a fresh one there"
        return f"the broker refused the token in {path}; check its expiry, issuer, audience and scope"


LOGINS = (TokenFile,)
