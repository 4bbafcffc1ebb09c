from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "tests" / "data" / "release-samples"
REAL_GAMES = ROOT.parent / "shared" / "real-games"
TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
