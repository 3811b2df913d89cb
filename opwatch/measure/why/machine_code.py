"""The functions of an x86-64 library, each known by its instructions without their addresses.

Their bounds come from the unwind tables, which a stripped library has too.
"""

import hashlib
import mmap
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import iced_x86
import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

# How every common linker begins the index of the unwind tables: its version, and the encodings of its numbers.
_INDEX_HEADER = b"\x01\x1b\x03\x3b"
_SOURCE_FILE = re.compile(rb"[\w./+-]{1,300}\.(h|hpp|c|cc|cpp|cu|cuh)\0")
_STUBS = "stubs"  # the fingerprint of the linker's jumps to other libraries, which count as one function
_WRITABLE = 2  # among a segment's flags
LIKEST = 8  # of the functions that have one size, so many of the most alike are taken apart in search of a twin


class UnreadableError(Exception):
    pass


class Function(NamedTuple):
    start: int  # its address in the library
    fingerprint: str


class Segment(NamedTuple):
    address: int
    offset: int
    size: int
    is_writable: bool


class Library:
    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                index = self._read_headers(ELFFile(file))
            self._read_bounds(index)
        except (OSError, ValueError, IndexError, OverflowError, ELFError, struct.error) as error:
            raise UnreadableError(f"{path}: {error}") from None
        self._known: dict[int, Function] = {}

    def _read_headers(self, elf: ELFFile) -> int:
        """Returns the address of the unwind tables' index."""
        if elf["e_machine"] != "EM_X86_64":
            raise ValueError("it is not for x86-64")
        self._segments = [
            Segment(each["p_vaddr"], each["p_offset"], each["p_filesz"], bool(each["p_flags"] & _WRITABLE))
            for each in elf.iter_segments("PT_LOAD")
        ]
        self._stubs = [
            range(each["sh_addr"], each["sh_addr"] + each["sh_size"])
            for each in elf.iter_sections("SHT_PROGBITS")
            if each.name.startswith(".plt")
        ]
        indexes = [each["p_vaddr"] for each in elf.iter_segments("PT_GNU_EH_FRAME")]
        if not indexes or self._read(indexes[0], 4) != _INDEX_HEADER:
            raise ValueError("it has no index of unwind tables")
        return int(indexes[0])

    def _read_bounds(self, index: int) -> None:
        """The index lists each function's start and its table, in which the fourth word is the function's size."""
        (count,) = struct.unpack("<I", self._read(index + 8, 4))
        listed = np.frombuffer(self._read(index + 12, 8 * count), "<i4").reshape(count, 2).astype(np.int64) + index
        words = np.frombuffer(self._bytes, "<u4", len(self._bytes) // 4)
        if not (tables := self._segment(int(listed[0, 1]))):
            raise ValueError("its unwind tables are not in the file")
        self._starts, self._sizes = listed[:, 0], words[(listed[:, 1] - tables.address + tables.offset) // 4 + 3]

    def address_of(self, offset: int) -> int | None:
        """From a place in the file."""
        for segment in self._segments:
            if 0 <= offset - segment.offset < segment.size:
                return offset - segment.offset + segment.address
        return None

    def function_at(self, address: int) -> Function | None:
        for stubs in self._stubs:
            if address in stubs:
                return Function(stubs.start, _STUBS)
        number = int(np.searchsorted(self._starts, address, side="right")) - 1
        if number < 0 or address >= self._starts[number] + self._sizes[number]:
            return None
        return self._function(number)

    def has_twin_of(self, function: Function, owner: "Library") -> bool:
        """Whether this library has a function with the same instructions as one of another's."""
        if owner is self or function.fingerprint == _STUBS:
            return True
        code = owner._code(int(np.searchsorted(owner._starts, function.start)))
        theirs = np.frombuffer(code, np.uint8)

        def unlikeness(number: int) -> int:
            return int(np.count_nonzero(np.frombuffer(self._code(number), np.uint8) != theirs))

        likest = sorted(np.flatnonzero(self._sizes == len(code)).tolist(), key=unlikeness)[:LIKEST]
        return any(self._function(number).fingerprint == function.fingerprint for number in likest)

    def _function(self, number: int) -> Function:
        if number not in self._known:
            start = int(self._starts[number])
            self._known[number] = Function(start, hashlib.sha256(self._without_addresses(number)).hexdigest())
        return self._known[number]

    def _without_addresses(self, number: int) -> bytes:
        """Its code with zeros for each address outside it and each line number, then the constants that it reads."""
        code, start = self._code(number), int(self._starts[number])
        plain, constants = bytearray(code), []
        decoder = iced_x86.Decoder(64, code, ip=start)
        instructions = []
        for instruction in decoder:
            instructions.append(instruction)
            at = instruction.ip - start
            if instruction.is_ip_rel_memory_operand:
                places = decoder.get_constant_offsets(instruction)
                _zero(plain, at + places.displacement_offset, places.displacement_size)
                constants.append(self._constant(instruction))
            elif instruction.near_branch_target and not 0 <= instruction.near_branch_target - start < len(code):
                places = decoder.get_constant_offsets(instruction)
                _zero(plain, at + places.immediate_offset, places.immediate_size)
        for instruction in self._line_numbers(instructions):
            _zero(plain, instruction.next_ip - 4 - start, 4)
        return b"".join([plain, *constants])

    def _line_numbers(self, instructions: list[iced_x86.Instruction]) -> Iterator[iced_x86.Instruction]:
        """A failed check makes a call with its source file as the second argument, and its line as the third."""
        names_file, line = False, None
        for each in instructions:
            if each.code == iced_x86.Code.MOV_R32_IMM32 and each.op0_register == iced_x86.Register.EDX:
                line = each
            elif each.code == iced_x86.Code.LEA_R64_M and each.op0_register == iced_x86.Register.RSI:
                text = self._read(each.ip_rel_memory_address, 320) if each.is_ip_rel_memory_operand else b""
                names_file = bool(_SOURCE_FILE.match(text))
            elif each.flow_control != iced_x86.FlowControl.NEXT:
                if names_file and line is not None:
                    yield line
                names_file, line = False, None

    def _constant(self, instruction: iced_x86.Instruction) -> bytes:
        """What it reads, as the file has it. In writable data, only a value too short to be an address counts."""
        address, size = instruction.ip_rel_memory_address, iced_x86.MemorySizeExt.size(instruction.memory_size)
        segment = self._segment(address)
        if segment is None or (segment.is_writable and size > 4):
            return b""
        return self._read(address, size)

    def _code(self, number: int) -> bytes:
        return self._read(int(self._starts[number]), int(self._sizes[number]))

    def _read(self, address: int, size: int) -> bytes:
        if not (segment := self._segment(address)):
            return b""
        offset = address - segment.address + segment.offset
        return self._bytes[offset : offset + size]

    def _segment(self, address: int) -> Segment | None:
        return next((each for each in self._segments if 0 <= address - each.address < each.size), None)


def _zero(code: bytearray, at: int, size: int) -> None:
    code[at : at + size] = bytes(size)
