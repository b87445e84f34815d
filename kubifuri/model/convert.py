"""Turns a repository's safetensors into the GGUF that llama.cpp loads, as they are downloaded.

Each tensor is fetched, shrunk and appended. So the large original is never on disk, and after an
interruption the work goes on from the last whole tensor.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np

from kubifuri.model.hub import Repository
from kubifuri.model.networks import Config, config_of, describe

Kind = gguf.GGMLQuantizationType

NUMBER_TYPES = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}
ROTATED = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}
SIGHT = ("model.vision_model.", "model.connector.")
LEFT_OUT = ("pooler.", "embeddings.position_ids")


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    number_type: str
    file: str
    start: int
    end: int

    def kind(self, weights: Kind) -> Kind:
        if len(self.shape) != 2 or "position_embedding" in self.name or "token_type" in self.name:
            return Kind.F32
        return Kind.Q8_0 if "embed" in self.name else weights

    def bytes_as(self, kind: Kind) -> int:
        numbers, size = gguf.GGML_QUANT_SIZES[kind]
        return math.prod(self.shape) // numbers * size


def tensors_of(repository: Repository, *, is_projector: bool) -> list[Tensor]:
    """List the tensors of one file. A vision model has two: a projector and a chat model."""
    found = (each for each in _tensors(repository) if each.name.startswith(SIGHT) == is_projector)
    return [replace(each, name=each.name.replace(".text_model.", ".")) for each in found]


def convert(
    repository: Repository, tensors: list[Tensor], draft: Path, weights: Kind
) -> Iterator[int]:
    """Finish the draft. Yield the size of each part of the download, once that part is done."""
    config = config_of(repository, is_projector=tensors[0].name.startswith(SIGHT))
    header = _header(repository, config, tensors, weights, draft.with_suffix(".head"))
    with draft.open("ab") as file:
        have, position = file.tell(), len(header)
        if have < position:
            file.truncate(0)
            file.write(header)
        for tensor in tensors:
            size = _padded(tensor.bytes_as(tensor.kind(weights)))
            if have < position + size:
                data = gguf.quants.quantize(
                    _numbers(repository, config, tensor), tensor.kind(weights)
                )
                file.truncate(position)
                file.write(data.tobytes().ljust(size, b"\0"))
                file.flush()
            position += size
            yield tensor.end - tensor.start


def _tensors(repository: Repository) -> Iterator[Tensor]:
    """Read each file's table of contents: its length in eight bytes, and then JSON."""
    for file in sorted(name for name in repository.files if name.endswith(".safetensors")):
        data = 8 + int.from_bytes(repository.read(file, 0, 8), "little")
        for name, entry in json.loads(repository.read(file, 8, data)).items():
            if not name.startswith(("__metadata__", *LEFT_OUT)):
                start, end = (data + offset for offset in entry["data_offsets"])
                yield Tensor(name, tuple(entry["shape"]), entry["dtype"], file, start, end)


def _header(
    repository: Repository, config: Config, tensors: list[Tensor], weights: Kind, scratch: Path
) -> bytes:
    writer = gguf.GGUFWriter(scratch, config["model_type"])
    describe(writer, config, repository)
    architecture = gguf.MODEL_ARCH[config["model_type"].upper().replace("CLIP", "MMPROJ")]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for tensor in tensors:
        name = str(names.get_name(tensor.name, try_suffixes=[".weight", ".bias"]))
        kind = tensor.kind(weights)
        writer.add_tensor_info(name, tensor.shape, np.dtype("f4"), tensor.bytes_as(kind), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    header = scratch.read_bytes()
    scratch.unlink()
    return header.ljust(_padded(len(header)), b"\0")


def _numbers(repository: Repository, config: Config, tensor: Tensor) -> np.ndarray:
    data = repository.read(tensor.file, tensor.start, tensor.end)
    numbers = np.frombuffer(data, NUMBER_TYPES[tensor.number_type]).astype(np.float32)
    if not tensor.name.startswith(SIGHT) and (heads := ROTATED.get(tensor.name.split(".")[-2])):
        # llama.cpp rotates neighbouring rows; here a head's two halves are rotated.
        numbers = numbers.reshape(config[heads], 2, -1, tensor.shape[1]).swapaxes(1, 2)
    return numbers.reshape(tensor.shape)


def _padded(size: int) -> int:
    return gguf.GGUFWriter.ggml_pad(size, gguf.GGUF_DEFAULT_ALIGNMENT)
