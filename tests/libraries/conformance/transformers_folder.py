import transformers

from crossload import TransformersCase

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "quick", "brown", "fox"]


class Folder(TransformersCase):
    name = "transformers"

    def build(self):
        sizes = {"hidden_size": 4, "num_attention_heads": 2, "intermediate_size": 6}
        config = transformers.BertConfig(
            vocab_size=12, num_hidden_layers=1, initializer_range=0.5, **sizes
        )
        return {
            "model": transformers.BertForSequenceClassification(config),
            "tokenizer": transformers.BertTokenizer({word: n for n, word in enumerate(WORDS)}),
        }

    def spoil_weight(self, parts):
        parts["model"].classifier.bias.data[0] += 1

    def spoil_label(self, parts):
        parts["model"].config.id2label[0] = "other"

    def spoil_layer(self, parts):
        parts["model"].bert.embeddings.LayerNorm.eps = 0.1

    def spoil_lowercasing(self, parts):
        parts["tokenizer"].backend_tokenizer.normalizer.lowercase = False
