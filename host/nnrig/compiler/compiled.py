"""A compiled model, with what its file does not say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nnrig.graph import Graph, Tensor
from nnrig.graph.layer_names import layer_names
from nnrig.nnm import reader
from nnrig.nnm.extras import Extras, read_extras, with_extras
from nnrig.wording import layer_label


@dataclass(frozen=True)
class Location:
    """Where a layer's output lies just after its step, and in what form."""

    tensor: Tensor
    offset: int
    writable: tuple[reader.Span, ...] | None = None
    """What that step may change in the arena, if that is known."""
    by_rows: bool = False
    """That step runs several layers, a band of rows at a time."""


@dataclass(frozen=True)
class Compiled:
    file: reader.ModelFile
    all_locations: Sequence[Mapping[int, Location]]
    """For each of the file's `tables`."""
    sources: Sequence[Graph] = ()
    """Likewise, unless the file is all that there is."""
    slid: Graph | None = None
    """With a window that slides, what a run computes of the source."""

    @staticmethod
    def of_file(file: reader.ModelFile) -> "Compiled":
        """With the tensors that exist as the source model has them: the file does not say how others were changed."""

        def locations(layers: Sequence[reader.Layer]) -> dict[int, Location]:
            return {at: Location(x.tensor, x.offset) for at, x in enumerate(layers) if x.offset is not None}

        return Compiled(file, [locations(tables.layers) for tables in file.tables])

    @property
    def locations(self) -> Mapping[int, Location]:
        """By layer index."""
        return self.all_locations[self.file.profile]

    @property
    def by_rows(self) -> set[str]:
        """The names of the tensors that end a stretch of layers which run by rows."""
        return {each.tensor.name for each in self.locations.values() if each.by_rows}

    def at(self, profile: int) -> "Compiled":
        return replace(self, file=self.file.at(profile))

    def with_extras(self, extras: Extras) -> "Compiled":
        blob = with_extras(self.file.blob, extras)
        return replace(self, file=replace(self.file, blob=blob, extras=read_extras(blob)))

    def in_source_terms(self, message: str) -> str:
        """A device's message, with the layer that it names numbered as in the source model."""
        for profile, source in enumerate(self.sources):
            stored, names = reader.parse(self.file.blob).at(profile), layer_names(source)
            for index, layer in enumerate(self.file.at(profile).layers):
                name = layer.tensor.name
                if (
                    name in names
                    and f"'{layer_label(stored.layers[index].tensor.name)}'" in message
                    and (in_file := str(stored.layer_name(index))) in message
                ):
                    return message.replace(in_file, str(names[name]))
        return message
