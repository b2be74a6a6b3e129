"""Write the token ids and vectors that the Go encoder is tested against.

Run it with sentence-transformers installed. It also writes tiny/, a cased
model with random weights and awkward sizes that tests use with no download.
"""

import base64
import json
import os
import string
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
from sentence_transformers import SentenceTransformer, models
from tokenizers import BertWordPieceTokenizer
from transformers import BertConfig, BertModel

HERE = Path(__file__).parent
TEXTS = [
    "",
    "hi",
    "Refund order #48213, please - it arrived broken.",
    "What's the cheapest way to fly from Lisbon to Oslo on 3 March?",
    "WHY IS THE PAYMENT SERVICE RETURNING 502s?!",
    "summariseQuarterlyReport parse_invoice_pdf kube-apiserver",
    '{"user": {"id": 42, "tags": ["a", "b"]}, "ok": true}',
    "SELECT name FROM staff WHERE pay >= 1e5 AND team <> 'ops';",
    "See https://example.com/a?b=c&d=%20 or mail ana@example.org",
    "Crème brûlée, naïve façade, smörgåsbord, Ångström, señor",
    "Cre\u0300me bru\u0302le\u0301e, decomposed",
    "İstanbul'da yağmur; STRASSE Straße; ΟΔΥΣΣΕΥΣ",
    "Tôi muốn đặt một phòng khách sạn ở Huế",
    "Переведи этот договор на английский язык",
    "请帮我把这份合同翻译成英文。",
    "東京の明日の天気を教えてください。ｶﾞｲﾄﾞ",
    "내일 서울 날씨가 어때요?",
    "ช่วยจองโต๊ะสำหรับสองคน",
    "मुझे कल के लिए टिकट चाहिए",
    "أريد إلغاء اشتراكي، من فضلك",
    "Ship it 🚀🎉 thanks 👍🏽 👨\u200d👩\u200d👧 🇵🇹 ❤\ufe0f",
    "tab\tline\r\nnull\x00bell\x07 zero\u200bwidth soft\u00adhyphen \ufeff\ufffd",
    "  wide\u3000space\u00a0and\u2028more\x85  ",
    "\uff26\uff55\uff4c\uff4c ﬁle ½ x² ™ № … “quoted” — €5 £6 ±7°",
    "[CLS] a[SEP]b [MASK] <s>c</s> <mask> ▁marked▁▁word",
    "a" * 101 + " pneumonoultramicroscopicsilicovolcanoconiosis",
    "𠀀𠀁 ᚠᚢᚦ \ue000 \U000e0041 \u0378",
    "The nightly job failed after the upgrade, and nobody was paged. " * 8,
]


def write_tiny(folder: Path) -> None:
    """Write a model whose sizes are no multiple of any kernel's."""
    letters = string.ascii_letters + string.digits + "éèûåßİ"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    pieces += [f"##{c}" for c in letters]
    pieces += [*string.punctuation, "the", "The", "##ing", "Crème", "東", "天"]
    folder.mkdir(exist_ok=True)
    tokenizer = BertWordPieceTokenizer(
        {piece: i for i, piece in enumerate(pieces)}, lowercase=False
    )
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    config = BertConfig(
        vocab_size=len(pieces),
        hidden_size=18,
        num_attention_heads=3,
        intermediate_size=35,
        num_hidden_layers=2,
        max_position_embeddings=96,
    )
    torch.manual_seed(1)
    model = BertModel(config, add_pooling_layer=False)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)


def write_cases(name: str, model: SentenceTransformer) -> None:
    """Write a line for each text that fits in the model's window."""
    lines = []
    for text in TEXTS:
        ids = model.tokenizer(text)["input_ids"]
        if len(ids) <= model.max_seq_length:
            vector = model.encode(text, normalize_embeddings=True)
            packed = base64.b64encode((vector * 32767).round().astype("<i2").tobytes())
            case = {"text": text, "ids": ids, "vector": packed.decode()}
            lines.append(json.dumps(case, separators=(",", ":")) + "\n")
    (HERE / f"{name}.jsonl").write_text("".join(lines), encoding="ascii")


def main() -> None:
    """Write every fixture."""
    for name in ("all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"):
        write_cases(name, SentenceTransformer(f"sentence-transformers/{name}"))
    write_tiny(HERE / "tiny")
    for mode in ("mean", "cls", "max"):
        network = models.Transformer(str(HERE / "tiny"), tokenizer_args={"do_lower_case": False})
        pooled = SentenceTransformer(modules=[network, models.Pooling(18, mode)])
        write_cases(f"tiny-{mode}", pooled)


if __name__ == "__main__":
    main()
