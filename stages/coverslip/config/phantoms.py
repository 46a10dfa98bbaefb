"""How large a synthetic cohort is, and which one."""

from pydantic import Field

from coverslip.core.settings import Settings


class PhantomSettings(Settings):
    patients: int = Field(ge=1)  # in the whole cohort
    seed: int = Field(default=0, ge=0)  # the same seed gives the same files
