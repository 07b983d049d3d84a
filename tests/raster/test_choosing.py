"""Which device is chosen, on machines that are made up here. tests/cuda has real processes that crash."""

from collections import Counter

import pytest

from blender_gs.core.errors import DeviceFailure, UserError
from blender_gs.cpu.backend import CpuBackend
from blender_gs.kernels.job import Stage
from blender_gs.raster import backends
from blender_gs.raster.backends import open_backend, shared_backend
from blender_gs.raster.cards import examiner, self_test
from blender_gs.raster.cards.card import Card, CardChanged
from blender_gs.raster.cards.examiner import Listing, Verdict

RTX = Card("cuda", 0, "RTX", "CUDA 13.0", is_nvidia=True)
RTX_BY_VULKAN = Card("gpu", 0, "RTX", "Vulkan 580", is_nvidia=True)
IRIS, RADEON = Card("gpu", 1, "Iris", "Vulkan 1"), Card("gpu", 2, "Radeon", "Vulkan 1")
SOFTWARE = Card("gpu", 3, "llvmpipe", "Vulkan 1", is_software=True)
CPU_SECONDS = 0.05


class Machine:
    def __init__(self):
        self.cards, self.tests, self.listings = {}, Counter(), 0

    def list_cards(self, kind):
        self.listings += 1
        cards = [card for card in self.cards if card.kind == kind]
        return Listing(cards, "" if cards else f"No {kind} here.")

    def examine(self, card):
        self.tests[card] += 1
        found = CPU_SECONDS if card.kind == "cpu" else self.cards[card]
        return found if isinstance(found, Verdict) else Verdict(step_seconds=found)

    def open_card(self, card):
        if card.kind != "cpu" and card not in self.cards:
            raise CardChanged("It has changed.")
        backend = CpuBackend(threads=1)
        backend.description = card.device
        return backend


@pytest.fixture
def machine(monkeypatch, tmp_path):
    made = Machine()
    monkeypatch.setenv("BLENDER_GS_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(examiner, "list_cards", made.list_cards)
    monkeypatch.setattr(examiner, "examine", made.examine)
    monkeypatch.setattr(backends, "open_card", made.open_card)
    monkeypatch.setattr(backends, "has_nvidia_driver", lambda: False)
    monkeypatch.setattr(backends, "_refusals", {})
    return made


WRONG = Verdict("It gets a frame wrong.")


@pytest.mark.parametrize(
    ("cards", "chosen", "words"),
    [
        ({}, "cpu:0", "No graphics card"),
        ({SOFTWARE: 0.0}, "cpu:0", "No graphics card"),
        ({IRIS: 0.02, RADEON: 0.003}, "gpu:2", "3.0 ms on it, and 50.0 ms on the CPU"),
        ({IRIS: 0.08}, "cpu:0", "The Iris is slower"),
        ({IRIS: 0.02, RADEON: WRONG}, "gpu:1", "The Radeon (Vulkan 1) failed its self-test. It gets a frame"),
        ({RADEON: WRONG}, "cpu:0", "in place of the graphics card"),
        ({RTX: 0.002, RTX_BY_VULKAN: 0.001}, "cuda:0", "fastest"),
        ({RTX: 0.004, RADEON: 0.003}, "gpu:2", "fastest"),
        ({RTX: Verdict("It is too old.", is_lasting=False), RTX_BY_VULKAN: 0.004}, "gpu:0", "too old"),
    ],
)
def test_auto_takes_the_fastest_that_passed_and_says_why(machine, cards, chosen, words):
    machine.cards = cards
    backend = open_backend()
    assert backend.description == chosen
    assert words in " ".join([backend.reason, *backend.notes])


def test_a_card_that_is_hidden_from_cuda_is_not_reached_by_vulkan(machine, monkeypatch):
    machine.cards = {RTX_BY_VULKAN: 0.001}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert open_backend().description == "cpu:0"
    assert not machine.tests


def test_the_user_names_a_kind_or_a_card(machine):
    machine.cards = {IRIS: 0.08, RADEON: 0.06, RTX_BY_VULKAN: WRONG, SOFTWARE: 0.0}
    chosen = [open_backend(name).description for name in ("gpu", " GPU:1", "gpu:3")]
    assert chosen == ["gpu:2", "gpu:1", "gpu:3"]
    for name, words in {
        "gpu:0": "wrong",
        "gpu:7": r"gpu:2 \(Radeon\)",
        "cuda": "No cuda",
        "gpu:x": "Unknown",
    }.items():
        with pytest.raises(UserError, match=words):
            open_backend(name)


def test_a_verdict_is_kept_until_the_driver_changes(machine):
    machine.cards = {IRIS: WRONG, RADEON: 0.003}
    backends.try_cards("auto")
    tested = machine.tests.copy()
    assert open_backend().description == "gpu:2"
    assert (machine.tests, machine.listings) == (tested, 2)
    machine.cards = {IRIS._replace(driver="Vulkan 2"): 0.001, RADEON._replace(driver="Vulkan 2"): 0.003}
    assert open_backend().description == "gpu:1"
    assert set(machine.tests.values()) == {1}


def test_a_card_that_could_not_be_tested_gets_another_try(machine):
    machine.cards = {RADEON: Verdict("It is full.", is_lasting=False)}
    assert open_backend().reason == "It is full."
    machine.cards = {RADEON: 0.003}
    assert open_backend().description == "gpu:2"


def test_a_damaged_or_unwritable_cache_only_costs_a_test(machine, tmp_path, monkeypatch):
    machine.cards = {RADEON: 0.003}
    for damage in ("", "[1]", '{"other": 1}'):
        open_backend()
        for file in (tmp_path / "cache").iterdir():
            file.write_text(damage)
    assert machine.tests[RADEON] == 3
    monkeypatch.setenv("BLENDER_GS_CACHE", str(file / "below a file"))
    assert open_backend().description == open_backend().description == "gpu:2"
    assert machine.tests[RADEON] == 4


def test_a_card_that_does_not_open_is_passed_over(machine, monkeypatch):
    def open_card(card):
        if card == RADEON:
            raise DeviceFailure("The GPU failed.")
        return machine.open_card(card)

    machine.cards = {IRIS: 0.02, RADEON: 0.003}
    monkeypatch.setattr(backends, "open_card", open_card)
    assert open_backend().description == "gpu:1"
    with pytest.raises(UserError, match="restart it") as caught:
        open_backend("gpu:2")
    assert not isinstance(caught.value, DeviceFailure)  # which would start a new process, in vain


def test_redraws_do_not_each_look_for_a_missing_card(machine):
    for _ in range(3):
        with pytest.raises(UserError, match="No cuda"):
            shared_backend("cuda:5")
    assert machine.listings == 2


class Faulty(CpuBackend):
    """Gets one stage a little wrong, as a driver might that has miscompiled it."""

    def __init__(self, faulty):
        super().__init__()
        self._faulty = faulty

    def run(self, job, stages):
        for stage in stages:
            given = type(job).from_buffer_copy(job)
            if stage == self._faulty:
                given.view.background[0] += 0.2
                given.view.fx *= 1.1
                given.ssim_weight *= 1.1
            super().run(given, (stage,))


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        (Stage.BLEND, "a frame"),
        (Stage.BLEND_ORDERED, "a frame with depth"),
        (Stage.WRITE_GRADIENTS, "the gradients"),
        (Stage.LOSS, "the loss"),
    ],
)
def test_the_self_test_names_what_is_wrong(stage, words):
    with pytest.raises(UserError, match=f"It gets {words} wrong"):
        self_test.check(Faulty(stage), crowd=100)


def test_the_self_test_passes(element_backend):
    self_test.check(element_backend, crowd=100)
