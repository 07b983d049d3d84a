"""A card as one back end reaches it, and how it is opened in this process."""

from typing import Literal, NamedTuple

from ...core.errors import UserError
from ...core.threads import usable_cores
from ...cuda.backend import CudaBackend
from ...kernels.backend import Backend

type Kind = Literal["cpu", "cuda", "gpu"]

CARD_KINDS: tuple[Kind, ...] = ("cuda", "gpu")


class Card(NamedTuple):
    """An NVIDIA card is listed twice: for CUDA, and for the portable back end."""

    kind: Kind
    number: int  # among its kind
    name: str
    driver: str
    is_software: bool = False
    is_nvidia: bool = False

    @property
    def device(self) -> str:
        """The name by which the user chooses it, such as gpu:1."""
        return f"{self.kind}:{self.number}"


class CardChanged(UserError):
    """The card or its driver is no longer the one that was listed."""


def cpu_card() -> Card:
    """Describes the CPU as a card, so that it is timed too. A weak GPU may be slower than the CPU."""
    return Card("cpu", 0, "CPU", f"{usable_cores()} threads")


# The imports come late: they are slow, they load the drivers, and a Mac has no CUDA bindings.


def find_cards(kind: Kind) -> list[Card]:
    """Lists the devices of one back end. If there are none, it raises a UserError that says why."""
    if kind == "cuda":
        try:
            from ...cuda.driver import cards_and_driver
        except ImportError as error:
            raise UserError("CUDA needs the cuda-bindings package, on Linux or Windows.") from error
        names, driver = cards_and_driver()
        return [Card(kind, number, name, driver, is_nvidia=True) for number, name in enumerate(names)]
    try:
        from ...gpu.adapters import adapters
    except ImportError as error:
        raise UserError("The portable back end needs the wgpu package.") from error
    if not adapters():
        raise UserError("No graphics card with a Vulkan or Metal driver was found.")
    return [
        Card(kind, number, each.name, each.driver, each.is_software, each.is_nvidia)
        for number, each in enumerate(adapters())
    ]


def open_card(card: Card) -> Backend:
    if card.kind == "cpu":
        from ...cpu.backend import CpuBackend

        return CpuBackend()
    if card not in find_cards(card.kind):
        raise CardChanged(f"The {card.name} or its driver has changed. Restart the program.")
    if card.kind == "cuda":
        from ...cuda.driver import NvidiaDriver

        return CudaBackend(NvidiaDriver(number=card.number))
    from ...gpu.adapters import adapters

    return adapters()[card.number].open()
