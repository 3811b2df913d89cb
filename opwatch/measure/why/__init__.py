"""Why a case is slower: its operators, primitives and functions, and what several slow cases share."""
