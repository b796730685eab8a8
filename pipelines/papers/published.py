"""The settings and figures that the papers' authors published."""

from typing import Any

# CP-LSH: each graph's hashing and content features.
HASHING = {
    "cora": {"hash_tables": 20, "hash_bits": 7},
    "citeseer": {"hash_tables": 20, "hash_bits": 7},
    "wiki": {"hash_tables": 8, "hash_bits": 8},
}
FEATURES: dict[str, dict[str, Any]] = {
    "cora": {"featurizer": "word2vec", "content_dim": 80},
    "citeseer": {"featurizer": "word2vec", "content_dim": 80},
    "wiki": {"featurizer": "svd", "content_dim": 200},
}
DIM = 80
PARAMETERS = {"cora": 94.5, "citeseer": 77.3, "wiki": 85.2}  # Percent of those of a method with a row for each vertex.

# Tables 1-3: accuracy with 10, 20, 30 and 50% labelled.
ACCURACY = {
    "cora": {
        "deepwalk": (69.46, 73.85, 76.23, 87.81),  # The last is out of line with its row, and is given as printed.
        "line1": (56.50, 60.73, 62.63, 63.67),
        "line2": (44.89, 50.81, 54.16, 57.00),
        "app": (76.72, 78.98, 79.87, 80.89),
        "random_hash": (66.54, 70.80, 72.90, 75.96),
        "cplsh": (77.88, 80.12, 81.06, 81.65),
    },
    "citeseer": {
        "deepwalk": (45.83, 49.24, 50.81, 52.62),
        "line1": (39.52, 42.93, 44.27, 46.95),
        "line2": (31.63, 36.49, 38.81, 40.29),
        "app": (54.29, 55.15, 56.33, 56.71),
        "random_hash": (48.05, 49.67, 50.80, 52.66),
        "cplsh": (64.40, 66.25, 67.00, 67.85),
    },
    "wiki": {
        "deepwalk": (55.49, 60.23, 62.35, 64.84),
        "line1": (48.85, 54.50, 57.50, 60.14),
        "line2": (41.40, 49.04, 52.28, 55.52),
        "app": (58.68, 61.57, 64.15, 66.14),
        "random_hash": (50.94, 55.85, 58.25, 60.99),
        "cplsh": (66.97, 71.75, 74.54, 76.70),
    },
}

# Tables 4 and 5: link AUC by the share of edges removed.
AUC = {
    0.3: {
        "deepwalk": {"cora": 0.8058, "citeseer": 0.7198, "wiki": 0.8849},
        "line1": {"cora": 0.5451, "citeseer": 0.6140, "wiki": 0.5366},
        "line2": {"cora": 0.4733, "citeseer": 0.5003, "wiki": 0.3711},
        "app": {"cora": 0.8735, "citeseer": 0.8198, "wiki": 0.9218},
        "random_hash": {"cora": 0.8326, "citeseer": 0.7500, "wiki": 0.9179},
        "cplsh": {"cora": 0.8854, "citeseer": 0.8980, "wiki": 0.8972},
    },
    0.5: {
        "deepwalk": {"cora": 0.7066, "citeseer": 0.6646, "wiki": 0.8649},
        "line1": {"cora": 0.5302, "citeseer": 0.5964, "wiki": 0.5488},
        "line2": {"cora": 0.4967, "citeseer": 0.4875, "wiki": 0.3957},
        "app": {"cora": 0.7450, "citeseer": 0.6845, "wiki": 0.8861},
        "random_hash": {"cora": 0.7441, "citeseer": 0.6648, "wiki": 0.7584},
        "cplsh": {"cora": 0.8466, "citeseer": 0.8877, "wiki": 0.8811},
    },
}

# The DeepWalk authors' run on BlogCatalog: Micro-F1 by the share labelled.
DEEPWALK = {"method": "deepwalk", "dim": 128, "walks_per_vertex": 80, "walk_length": 40, "window": 10}
MICRO_F1 = {0.1: 35.86, 0.5: 41.51}
