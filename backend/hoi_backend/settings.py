"""Settings, from `HOI_*` variables and the ecosystem's two."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from hoi_backend.errors import SettingsError
from hoi_models.errors import explain
from hoi_models.perception.settings import PerceptionSettings

SCHEMES = {"database_url": ("postgresql://", "postgres://"), "redis_url": ("redis://", "rediss://", "unix://")}


class Settings(BaseSettings, PerceptionSettings):
    model_config = SettingsConfigDict(env_prefix="HOI_", env_ignore_empty=True, validate_by_name=True)

    home: Path = Path("~/.local/share/label-studio-hoi")
    storage: str | None = None
    cache_bytes: int = Field(50 * 10**9, ge=10**6)
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(9090, ge=1, le=65535)
    basic_auth_user: str | None = None
    basic_auth_password: SecretStr | None = None
    label_studio_url: str | None = Field(None, validation_alias="LABEL_STUDIO_URL", pattern=r"^https?://[^/]")
    label_studio_api_key: SecretStr | None = Field(None, validation_alias="LABEL_STUDIO_API_KEY")
    media_hosts: Annotated[list[str], NoDecode] = []
    only_media_hosts: bool = False
    max_video_bytes: int = Field(20 * 10**9, gt=0)
    predict_wait: float = Field(45.0, ge=0)
    learn_every: float = Field(120.0, ge=1)
    stall_seconds: float = Field(300.0, gt=0)
    pick_up_new_tasks: bool = True
    log_format: Literal["text", "json"] = "text"

    @field_validator("home", "hand_models")
    @classmethod
    def _absolute(cls, folder: Path | None) -> Path | None:
        return folder and folder.expanduser().absolute()

    @field_validator("media_hosts", mode="before")
    @classmethod
    def _listed(cls, hosts: Any) -> Any:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("database_url", "redis_url")
    @classmethod
    def _supported(cls, url: SecretStr | None, about: ValidationInfo) -> SecretStr | None:
        schemes = SCHEMES[about.field_name or ""]
        if url and not url.get_secret_value().startswith(schemes):
            raise ValueError(f"it must begin with {' or '.join(schemes)}")
        try:
            _ = urlsplit(url.get_secret_value()).port if url else None
        except ValueError:  # its message would quote the password
            raise ValueError("it is not a valid address; percent-encode a password's special characters") from None
        return url

    @model_validator(mode="after")
    def _whole_credentials(self) -> Self:
        if bool(self.basic_auth_user) != bool(self.basic_auth_password):
            raise ValueError("set both HOI_BASIC_AUTH_USER and HOI_BASIC_AUTH_PASSWORD, or neither")
        return self

    @property
    def basic_auth(self) -> tuple[str, str] | None:
        password = self.basic_auth_password
        return (self.basic_auth_user or "", password.get_secret_value()) if password else None

    def private_home(self) -> Path:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.home


def load_settings(**flags: Any) -> Settings:
    """Flags that were given win over the environment."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise SettingsError(explain(error)) from error
