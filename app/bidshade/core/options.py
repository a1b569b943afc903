"""The learners' settings."""

from typing import Literal

from pydantic import BaseModel, Field

LearnerName = Literal["adaptive", "bayesmab"]
WeightName = Literal["exponential", "linear", "constant"]


class LearnerOptions(BaseModel):
    period: float = Field(3600, ge=1, le=604_800, description="seconds between rolls")
    kappa: float | None = Field(
        None, gt=0, lt=1, description="discount at each roll; each learner has its own default"
    )
    arms: int = Field(30, ge=2, le=255, description="K, the number of bayesmab's arms")
    weight: WeightName = Field("exponential", description="bayesmab's weight function w")
