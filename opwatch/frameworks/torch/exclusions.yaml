# Core operators that no case runs, and why.
sym_numel: Reads a tensor's metadata for the compiler, with no kernel
sym_size: Reads a tensor's metadata for the compiler, with no kernel
sym_storage_offset: Reads a tensor's metadata for the compiler, with no kernel
sym_stride: Reads a tensor's metadata for the compiler, with no kernel
sym_is_contiguous: Reads a tensor's metadata for the compiler, with no kernel
