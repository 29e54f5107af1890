"""Labels each product pixel, and hands the labels on as runs."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from inline.grading.labelling import Labelling, warm_labelling
from inline.grading.readers import Reader, reader_of
from inline.grading.recipe import SplitMerge
from inline.grading.runs import Runs
from inline.models.model import Model
from inline.settings.budget import Budget
from inline.settings.bundles import Bundle, Setup
from inline.stages.base import Context, Prepared, Stage
from inline.stages.messages import End, Labelled, Loss, Message, Strip, Tiled


class ClassifyStage(Stage):
    def __init__(self, context: Context):
        super().__init__(context)
        assert context.tiles
        self._tiles, budget = context.tiles, Budget.of(self.line)
        self._name, mount = list(self.line.cameras.items())[context.camera]
        self._format, self._last_chance_mm = mount.format, budget.last_chance_mm
        self._pool = ThreadPoolExecutor(context.workers)
        self._readers: Prepared[Reader] = Prepared()
        self._by_digest: dict[str, Reader] = {}
        self._labelling: Labelling[Strip] = Labelling(
            self.line.geometries[context.camera],
            mount.format.bands,
            budget.hold_mm,
            self.line.belt.longest_piece_mm,
            (self._pool, context.workers),
        )

    def prepare(self, bundle: Bundle) -> None:
        if not isinstance(bundle, Setup):
            return
        # A change of limits alone keeps the reader, so that nothing is labelled twice.
        method = bundle.recipe().models.get(self._name)
        digest = bundle.model_digests.get(self._name, str(method))
        if digest not in self._by_digest:
            content = bundle.models.get(self._name)
            source = (
                Model.from_bytes(content, self._name) if content else method if isinstance(method, SplitMerge) else None
            )
            reader = reader_of(source, self._format.wavelengths_nm, self._format.bands)
            warm_labelling(reader, self._format.bands)
            self._by_digest = {digest: reader}
        self._readers[bundle.number] = self._by_digest[digest]

    def receive(self, messages: Sequence[Message]) -> Iterator[Message]:
        for message in messages:
            if isinstance(message, Tiled):
                yield from self._label(message)
            elif isinstance(message, End):
                yield from _labelled(self._labelling.flush())
                self.finished = True
                yield message

    def _label(self, tiled: Tiled) -> Iterator[Labelled]:
        strip, travel_mm = tiled.strip, self.context.travel.at(self.context.clock())
        if strip.loss or travel_mm - strip.edges_mm[-1] > self._last_chance_mm or not self._stands(tiled):
            yield from _labelled(self._labelling.flush())
            yield Labelled(strip.lost(strip.loss or Loss.OVERLOAD))
            return
        former = self._readers[strip.former_setup]  # first, since using a newer one forgets any that never was
        readers = self._readers[strip.setup], former
        done = self._labelling.add(strip, self._tiles.view(tiled.entry, tiled.tiles), strip.edges_mm, readers)
        if not self._stands(tiled):
            strip.loss = Loss.OVERLOAD
        yield from _labelled(done)

    def _stands(self, tiled: Tiled) -> bool:
        return not tiled.tiles or self._tiles.holds(tiled.entry)

    def close(self) -> None:
        self._pool.shutdown()


def _labelled(done: list[tuple[Strip, Runs]]) -> Iterator[Labelled]:
    return (Labelled(strip, runs.tobytes()) for strip, runs in done)
