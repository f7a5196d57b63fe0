"""Salt's exceptions, under its names and with its attributes."""

from __future__ import annotations

from typing import Any


class SaltException(Exception):
    def __init__(self, message: Any = "", *_: Any, **details: Any) -> None:
        self.message = self.strerror = self.error = str(message)
        super().__init__(self.message)
        vars(self).update(details)


class CommandExecutionError(SaltException):
    def __init__(self, message: Any = "", info: Any = None) -> None:
        super().__init__(with_details(message, info), info=info, error=str(message))
        if isinstance(info, dict):
            info = {key: value for key, value in info.items() if key != "changes"}
        self.strerror_without_changes = with_details(message, info)


def with_details(message: Any, details: Any) -> str:
    return f"{message}\n{details}" if details else str(message)


class SaltInvocationError(SaltException, TypeError):
    pass


class SaltRenderError(SaltException):
    pass


class InvalidKeyError(SaltException, ValueError):
    pass


class SaltSystemExit(SystemExit):
    def __init__(self, code: int = 0, msg: str | None = None) -> None:
        super().__init__(msg or code)


CHILDREN = {
    "SaltException": """AuthenticationError AuthorizationError CommandNotFoundError EauthAuthenticationError FileLockError
        FileserverConfigError GitLockError GitRemoteError LoaderError MinionError MissingSmb NotImplemented PkgParseError
        PublishError SaltCacheError SaltClientError SaltClientTimeout SaltCloudException SaltConfigurationError
        SaltDaemonNotRunning SaltDeserializationError SaltMasterError SaltMasterUnresolvableError SaltNoMinionsFound
        SaltReqTimeoutError SaltRunnerError SaltSyndicMasterError SaltValidationError SaltWheelError TemplateError
        TimedProcTimeoutError TimeoutError TokenAuthenticationError TokenExpiredError UnsupportedAlgorithm""",
    "CommandExecutionError": "ArgumentValueError CheckError CodePageError InvalidConfigError InvalidEntityError",
    "SaltCloudException": """SaltCloudConfigError SaltCloudExecutionFailure SaltCloudExecutionTimeout SaltCloudNotFound
        SaltCloudPasswordError SaltCloudSystemExit""",
}
for parent, children in CHILDREN.items():
    globals().update({name: type(name, (globals()[parent],), {"__module__": __name__}) for name in children.split()})
