"""Amazon MSK's IAM login. AWS's own library signs a token, which the broker takes as OAUTHBEARER."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from functools import partial

from elman.logins.login import Credentials, Extra, Kind, Login, LoginError, LoginKey, Token
from elman.logins.tokens import RenewedToken
from elman.text import printable

_REGION, _PROFILE = "sasl_aws_region", "sasl_aws_profile"
_ROLE, _SESSION = "sasl_aws_role_arn", "sasl_aws_role_session_name"
_KEY_ID, _SECRET = "sasl_aws_access_key_id", "sasl_aws_secret_access_key"
_REGION_IN_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?\.?$")


class MskIam(Login):
    """With none of its keys set, AWS's default chain finds the credentials."""

    names = ("AWS_MSK_IAM",)
    keys = (
        LoginKey(_REGION),
        LoginKey(_PROFILE, jaas=("awsProfileName",)),
        LoginKey(_ROLE, jaas=("awsRoleArn",)),
        LoginKey(_SESSION, jaas=("awsRoleSessionName",), default="elman"),
        LoginKey(_KEY_ID),
        LoginKey(_SECRET, Kind.SECRET),
    )
    java_classes = ("IAMLoginModule", "IAMClientCallbackHandler", "IAMOAuthBearerLoginCallbackHandler")
    harmless_options = r"(awsStsRegion|awsDebugCreds|awsMaxRetries|awsMaxBackOffTimeMs)=.*"
    extra = Extra("msk", "aws_msk_iam_sasl_signer")
    uses_acls = False
    source = "AWS"

    def __init__(self, name: str, settings: Mapping[str, str]) -> None:
        super().__init__(name, settings)
        self._tokens: dict[str, RenewedToken] = {}
        """By region."""

    @property
    def mechanism(self) -> str:
        return "OAUTHBEARER"

    @property
    def user(self) -> str | None:
        return self.settings.get(_ROLE)

    def problems(self) -> Iterator[tuple[str, str]]:
        sources = [key for key in (_PROFILE, _ROLE, _KEY_ID) if key in self.settings]
        if len(sources) > 1:
            yield sources[1], f"the credentials already come from {sources[0]}; keep one of them"
        for key, other in ((_KEY_ID, _SECRET), (_SECRET, _KEY_ID)):
            if key in self.settings and other not in self.settings:
                yield key, f"it needs {other} too"

    def credentials(self, host: str) -> Token:
        in_host = _REGION_IN_HOST.search(host.lower())
        region = self.settings.get(_REGION) or (in_host and in_host[1])
        region = region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        if not region:
            raise LoginError(f"the host name {host} does not tell its AWS region; set {_REGION}")
        return Token(self._tokens.setdefault(region, RenewedToken(partial(self._sign, region))).current())

    def explain_refusal(self, credentials: Credentials) -> str:
        for token in list(self._tokens.values()):
            token.forget()
        advice = "check the region, this host's clock, and that an IAM policy allows kafka-cluster:Connect"
        return f"the broker refused the IAM signature; {advice}"

    def _sign(self, region: str) -> tuple[str, float]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            token, expires_at_ms = self._signed(region)
        except (BotoCoreError, ClientError) as error:
            raise LoginError(printable(f"AWS gave no credentials: {error}"), temporary=True) from None
        except (AttributeError, ValueError):  # The signer fails so when the chain finds nothing.
            advice = f"give this host a role, or set {_PROFILE} or {_KEY_ID}"
            raise LoginError(f"no AWS credentials were found; {advice}") from None
        return token, expires_at_ms / 1000 - time.time()

    def _signed(self, region: str) -> tuple[str, int]:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as Signer
        from botocore.credentials import EnvProvider

        settings = self.settings
        signed: tuple[str, int]
        if _KEY_ID in settings:
            keys = {"AWS_ACCESS_KEY_ID": settings[_KEY_ID], "AWS_SECRET_ACCESS_KEY": settings[_SECRET]}
            signed = Signer.generate_auth_token_from_credentials_provider(region, EnvProvider(keys))
        elif _ROLE in settings:
            signed = Signer.generate_auth_token_from_role_arn(region, settings[_ROLE], settings[_SESSION])
        elif _PROFILE in settings:
            signed = Signer.generate_auth_token_from_profile(region, settings[_PROFILE])
        else:
            signed = Signer.generate_auth_token(region)
        return signed


LOGINS = (MskIam,)
