# Letters that stand for sizes in the catalog's cases, alone or in products such as 2*C.
# A case that uses any is three cases: large, small and skewed. The fourth size is for GPUs, which need
# millions of elements before a kernel takes longer than its launch. A group's own `sizes` replace these.
M: [256, 4, 10007, 4096]  # a matrix is M by N: the tokens of a batch, by a transformer's width
N: [768, 4, 3, 4096]
S: [128, 4, 37, 2048]  # a square matrix's side
B: [4, 1, 3, 64]  # feature maps are B by C by H by W, as in a ResNet's second stage
C: [64, 4, 6, 64]
H: [28, 4, 67, 56]
W: [28, 4, 7, 56]
