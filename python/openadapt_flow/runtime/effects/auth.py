"""Credentials for a record source, named by the environment variables that hold them."""

import base64
import os
from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, model_validator


class AuthRef(BaseModel):
    model_config = ConfigDict(extra="forbid")

    bearer_env: str | None = None
    header: str | None = None
    value_env: str | None = None
    basic_env: str | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> "AuthRef":
        forms = [self.bearer_env, self.basic_env, self.value_env]
        if sum(map(bool, forms)) != 1 or bool(self.header) != bool(self.value_env):
            raise ValueError(
                "`auth` needs exactly one of `bearer_env`, `basic_env`, or `header` with `value_env`"
            )
        return self

    def resolve_headers(self, env: Mapping[str, str] | None = None) -> dict[str, str]:
        """For a verifier's `headers=`, or for a plugin's own requests."""
        variable = self.bearer_env or self.basic_env or self.value_env or ""
        secret = (os.environ if env is None else env).get(variable, "")
        if not secret.strip():
            raise ValueError(f"the environment variable {variable} is not set; set it and try again")
        if self.header:
            return {self.header: secret}
        if self.bearer_env:
            return {"Authorization": f"Bearer {secret.strip()}"}
        if ":" not in secret:
            raise ValueError(f"the environment variable {variable} must hold user:password")
        return {"Authorization": f"Basic {base64.b64encode(secret.encode()).decode()}"}
