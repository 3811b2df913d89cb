# The built-in `square` again, as the two kinds of custom operator. `opwatch custom-ops` sets the three side by side.
- ops: [Custom]
  quick: [Custom]
  library: square.py
  values: {data: signed}
  cases: [{data: [[M, N]], op_type: python_square}]
- ops: [cpp_square]
  library: square.cc
  values: {data: signed}
  cases: [{data: [[M, N]]}]
