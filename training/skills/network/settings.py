"""The network's sizes, switches and training recipe. Importing this does not import torch."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class NetworkSettings:
    """The defaults are the compact preset."""

    embedding_size: int = 64
    hidden_size: int = 64
    """Units in each direction of the LSTM."""
    attention_size: int = 32
    action_attention: bool = True
    session_attention: bool = True
    tune_embeddings: bool = True
    """False holds given embeddings fixed."""
    context: bool = True
    """Also read what the paper leaves out: positions, time gaps, session lengths and counts."""

    max_sessions: int = 20
    """Sessions sampled from a user in training."""
    max_actions: int = 100
    """Consecutive actions sampled from a session."""
    scoring_sessions: int = 200
    scoring_draws: int = 1

    dropout: float = 0.2
    embedding_dropout: float = 0.1
    dropout_per_token: bool = False
    """False draws the embeddings' dropout once for each distinct action, which can then be projected once."""
    session_loss: float = 1.0
    """The weight of a second loss, for predicting the label from each session alone."""
    l2: float = 0.0
    """The paper's gamma (Equation 17)."""
    learning_rate: float = 3e-3
    anneal: bool = True
    """Warm the rate up, then lower it to nothing, and clip gradients. False is plain Adam."""
    batch_size: int = 32
    """Users in a step, or pairs of users."""
    steps: int | None = None
    """The most steps to take. By default it follows from the data's size."""
    effort: float = 1.0
    """Multiplies the steps."""
    patience: int = 4
    """Stop after this many of the 10 checks in a row without a better validation loss."""

    seed: int = 0
    precision: Literal["auto", "float32"] = "auto"
    """auto multiplies matrices in bfloat16 where the hardware does."""
    device: Literal["auto", "cpu", "cuda"] = "auto"


PAPER_L2S = (1e-6, 1e-5, 1e-4, 1e-3)
"""The paper chooses among these on validation."""

PRESETS = {
    "compact": NetworkSettings(),
    "paper": NetworkSettings(  # Table 1 and Section 5.2
        embedding_size=500,
        hidden_size=250,
        attention_size=100,
        context=False,
        max_sessions=20,
        max_actions=100,
        scoring_sessions=20,
        scoring_draws=5,
        dropout=0.5,
        embedding_dropout=0.5,
        dropout_per_token=True,
        session_loss=0.0,
        l2=1e-4,
        learning_rate=1e-3,
        anneal=False,
        batch_size=100,
        steps=4000,
    ),
}

VARIANTS: dict[str, dict[str, bool]] = {  # Section 5.3.3
    "BiRNN": {"action_attention": False, "session_attention": False},
    "a-ATT-BiRNN": {"action_attention": True, "session_attention": False},
    "s-ATT-BiRNN": {"action_attention": False, "session_attention": True},
    "h-ATT-BiRNN": {"action_attention": True, "session_attention": True},
}
