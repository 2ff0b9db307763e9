"""The [schedule] and [workers] tables of pave.toml."""

from urllib.parse import urlsplit
from zoneinfo import available_timezones

from pydantic import Field, field_validator

from pipelines.errors import unknown
from pipelines.section import Section


class Schedule(Section):
    cron: str
    timezone: str = "UTC"
    quiet_seconds: float = Field(300, ge=0)
    """How long the source's files must have been left alone before a tick reads them."""

    @field_validator("cron")
    @classmethod
    def _has_five_fields(cls, cron: str) -> str:
        if len(cron.split()) != 5 and cron not in ("@hourly", "@daily", "@weekly", "@monthly"):
            raise ValueError(f'needs five fields, as in "0 2 * * *" for 02:00 every day, not {cron!r}')
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name != "UTC" and name not in available_timezones():
            raise ValueError(unknown("time zone", name, available_timezones()))
        return name


class Workers(Section):
    """Addresses hold no passwords, since pave.toml is meant for version control."""

    redis: str
    postgres: str
    lost_after_seconds: float = Field(60, gt=0)
    """How long a worker may be silent before its step goes to another."""

    @field_validator("redis")
    @classmethod
    def _is_a_redis_address(cls, address: str) -> str:
        return _checked(address, ("redis", "rediss"), "redis://HOST:6379/0", "PAVE_REDIS_PASSWORD")

    @field_validator("postgres")
    @classmethod
    def _is_a_postgres_address(cls, address: str) -> str:
        return _checked(address, ("postgresql",), "postgresql://USER@HOST:5432/DATABASE", "PGPASSWORD")


def _checked(address: str, schemes: tuple[str, ...], example: str, variable: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
        raise ValueError(f"needs an address like {example}")
    if parts.password is not None:
        raise ValueError(f"must not hold a password: set {variable} instead")
    return address
