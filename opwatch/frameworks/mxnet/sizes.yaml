# Letters that stand for sizes in the catalog's cases, alone or in products such as 2*C.
# A case that uses any is three cases: large, small and skewed. The fourth size is for GPUs, which need
# millions of elements before a kernel takes longer than its launch. A group's own `sizes` replace these.
M: [512, 4, 10007, 4096]  # a matrix is M by N
N: [512, 4, 1, 2048]
L: [262144, 16, 10007, 4194304]  # a vector's length
S: [256, 4, 37, 1024]  # a square matrix's side
B: [4, 1, 3, 4]  # feature maps are B by C by H by W
C: [32, 4, 5, 128]
H: [48, 4, 67, 112]
W: [48, 4, 7, 112]
T: [64, 2, 37, 128]  # a sequence's length
