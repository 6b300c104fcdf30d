"""The `[skills]` section."""

from typing import Literal

from pydantic import Field

from pipeline.section import Section


class SkillSettings(Section):
    effort: float = Field(1.0, gt=0, le=100)
    """Multiplies the networks' training steps, and the samples that they and the embeddings learn from."""
    network: Literal["compact", "paper", "none"] = "compact"
    """The size and recipe of h-ATT-BiRNN. `paper` wants a GPU, and `none` leaves the network out."""
    pretrain: bool = True
    """Pretrain the compact network's action encoder on the sessions of labelled and unlabelled users."""
    lookback_days: int | None = Field(None, ge=1)
    """Score users on this many days up to their last event. By default their whole history counts."""
    thin_actions: int = Field(5, ge=0)
    """A user with fewer actions has the status `thin`."""
    stale_days: int = Field(90, ge=1)
    """A user last seen longer ago than this, counted from the log's latest event, has the status `stale`."""
    study: Literal["quick", "paper"] = "quick"
    """`paper` gives `prowess study` the paper's full grids and network, which want a GPU."""
