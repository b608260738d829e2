"""Trains a word tagger on CoNLL-U or CoNLL column files."""

import argparse

import generated
import program

import lithe
from lithe import nn


class Tagger(nn.Module):
    """Batches are ragged: nothing is padded, and one compiled step serves them all."""

    def __init__(self, words: int, tags: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(rows=words, width=50)
        self.lstm = nn.Lstm(units=50, return_sequences=True)
        self.logits = nn.Dense(units=tags)

    def forward(self, words: lithe.Expr) -> lithe.Expr:
        return self.logits(self.lstm(self.embedding(words)))


def read(path: str | None, flags: program.Flags, tagged: bool = True) -> lithe.ConllFile:
    if not path:
        return lithe.ConllFile([], [])
    return lithe.read_conll(path, read_tags=tagged, word_column=flags.word_column, tag_column=flags.tag_column,
                            encoding=flags.encoding, title_lines=flags.title_lines, comments=flags.comments,
                            exact_tags=flags.exact_tags)


def run(flags: program.Flags) -> None:
    train, test, untagged = read(flags.train, flags), read(flags.test, flags), read(flags.predict, flags, tagged=False)
    if flags.load:
        words, tags = lithe.Vocabulary(), lithe.Vocabulary()
    else:
        if not flags.train:
            train = generated.sentences(1000)
        if not flags.test:
            kept = len(train.words) - len(train.words) // 10
            test = lithe.ConllFile(train.words[kept:], train.tags[kept:])
            train = lithe.ConllFile(train.words[:kept], train.tags[:kept])
        words = lithe.Vocabulary.build(train.words, min_count=2)
        # A tag that only the test data has counts as a miss, not as an error.
        tags = lithe.Vocabulary.from_labels(train.tags + test.tags)

    saved = lithe.Checkpoint().add("words", words).add("tags", tags)
    if flags.load:
        saved.restore(flags.load, allow_unused=True)  # The vocabularies give the model's sizes.
    model = Tagger(words.size, tags.size)
    model.seed = flags.seed
    saved.add(model)

    def examples(file: lithe.ConllFile) -> lithe.Dataset:
        return lithe.Dataset.from_tensors({"words": words.encode(file.words), "label": tags.encode(file.tags)})

    report = program.Report()
    if flags.load:
        saved.restore(flags.load)
    else:
        report = program.Report.of(lithe.fit(model, lithe.Adam(), lithe.sparse_cross_entropy, examples(train),
                                             metrics=[lithe.Accuracy()], **program.fit_options(flags)))
    if flags.save:
        saved.save(flags.save)
    if test.words:
        report.test_score = lithe.evaluate(model, lithe.sparse_cross_entropy, examples(test), batch_size=flags.batch,
                                           metrics=[lithe.Accuracy()], distributed=flags.distributed,
                                           precision=flags.precision)["accuracy"]
    report.publish(flags)

    if untagged.words:
        sentences = lithe.Dataset.from_tensors({"words": words.encode(untagged.words)})
        best = lithe.ModelRef(model, lambda inputs: lithe.argmax(model(*inputs)))
        ids = lithe.predict(best, sentences, batch_size=flags.batch)
        for sentence, labels in zip(untagged.words, tags.decode(ids)):
            print(*(f"{word}\t{tag}\n" for word, tag in zip(sentence, labels)), sep="")


if __name__ == "__main__":
    parser = program.flag_parser(__doc__, epochs=10, batch=10)
    add = parser.add_argument
    add("--word-column", type=int, default=0, help="counts from 1; by default CoNLL-U's word, or else the first")
    add("--tag-column", type=int, default=0, help="counts from 1; by default CoNLL-U's UPOS, or else the last")
    add("--encoding", default="UTF-8", help="of files with no byte-order mark")
    add("--title-lines", type=int, help="the lines to skip at the top; by default they are found")
    add("--comments", action=argparse.BooleanOptionalAction, help="whether # starts a comment; by default it is found")
    add("--exact-tags", action="store_true", help="takes O and o for two tags")
    add("--distributed", action="store_true", help="under mpirun: the ranks share out each batch")
    program.main(parser, run)
