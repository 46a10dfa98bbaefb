"""Typed parameters."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from coverslip.core.errors import CoverslipError

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]  # safe in a path, a command and a metric's key
Label = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, bool) else given)]  # as in YAML
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """A section of params.yaml: unknown keys are refused, and text such as "1e-5" becomes a number."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, values: Any, key: str) -> Self:
        """Check `values`, naming every mistake by its full key below `key`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise CoverslipError("\n".join(_describe(mistake, key) for mistake in error.errors())) from None


def _describe(mistake: Any, key: str) -> str:
    name = ".".join([key, *map(str, mistake["loc"])])
    if mistake["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{name}: unknown parameter"
    given = "" if isinstance(mistake["input"], dict) else f" (got {mistake['input']!r})"
    return f"{name}: {mistake['msg'].removeprefix('Value error, ')}{given}"


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, at any depth."""
    result = dict(base)
    for key, value in changes.items():
        both_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_nested else value
    return result


def for_data(values: Any, kind: Literal["real", "phantoms"]) -> Any:
    """With each `{real: A, phantoms: B}`, at any depth, replaced by its value for that kind of data."""
    if not isinstance(values, dict):
        return values
    if values.keys() == {"real", "phantoms"}:
        return values[kind]
    return {key: for_data(value, kind) for key, value in values.items()}
