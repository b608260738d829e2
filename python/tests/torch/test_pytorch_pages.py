"""The manual's samples that need PyTorch."""

import pytest
import transformers
from pages import PAGES, needs_pytorch, run

FINE_TUNING = "docs/guides/fine-tuning.md"


@pytest.mark.parametrize("page", [page for page in PAGES if needs_pytorch(page) and page != FINE_TUNING])
def test_a_page_prints_what_it_shows(page, tmp_path, monkeypatch):
    run(page, tmp_path, monkeypatch)


def test_fine_tuning_gives_a_model_of_its_labels(tmp_path, monkeypatch):
    # A folder of the model's name stands in for the hub.
    folder = tmp_path / "sentence-transformers/all-MiniLM-L6-v2"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "so", "good", "bad"]
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    start = transformers.BertModel(config)
    start.save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(folder)
    (tmp_path / "reviews.csv").write_text("Id,Text,Label\n" + '1,good,up\n2,"so,\nso, bad",down\n' * 20)

    run(FINE_TUNING, tmp_path, monkeypatch, 'assert len(predicted) == 2 and set(predicted) <= {"up", "down"}')
    tuned = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "tuned")
    assert tuned.config.id2label == {0: "down", 1: "up"}
    assert not tuned.bert.pooler.dense.weight.equal(start.pooler.dense.weight)
