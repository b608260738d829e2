#include "lithe/readers.h"

#include "lithe/npy.h"
#include "lithe/preprocessing.h"
#include "lithe/safetensors.h"
#include "tests/runtime/support.h"

namespace lithe {
namespace {

using testing::ElementsAre;
using Tokens = std::vector<std::string>;
using Sentences = std::vector<Tokens>;

// "word/tag word/tag | word/tag", or the error.
std::string Conll(std::string_view text, const ConllOptions& options = {}) {
  const auto file = ParseConll(text, "f", options);
  if (!file.ok()) return ErrorOf(file);
  std::string shown;
  for (size_t s = 0; s < file->words.size(); ++s) {
    for (size_t i = 0; i < file->words[s].size(); ++i) {
      shown += (i > 0 ? " " : s > 0 ? " | " : "") + file->words[s][i];
      if (options.read_tags) shown += "/" + file->tags[s][i];
    }
  }
  return shown;
}

// "id:label ... values", or the error.
std::string Csv(std::string_view text, const SeriesCsvOptions& options = {}) {
  const auto file = ParseSeriesCsv(text, "f", options);
  if (!file.ok()) return ErrorOf(file);
  std::string shown;
  for (size_t i = 0; i < file->ids.size(); ++i) {
    shown += file->ids[i] +
             (file->labels.empty() ? "" : ":" + file->labels[i]) + " ";
  }
  return shown + file->values.ToString();
}

std::string Utf16(std::string_view ascii) {
  std::string bytes = "\xff\xfe";
  for (char c : ascii) bytes += {c, '\0'};
  return bytes;
}

#define EXPECT_STARTS(text, start) EXPECT_THAT(text, testing::StartsWith(start))

TEST(Conll, ReadsFilesAsPeopleSaveThem) {
  for (const std::string& text : Tokens{
           "a\tX\nb\tY\n\nc\tZ\n",
           "a X\nb   Y\n\n\n\nc Z",
           "\xef\xbb\xbf"
           "a\tX\r\nb\tY\r\n\t\r\nc\tZ\r\n",
           "a\tX \rb\tY\t\r \rc Z\r",
           "My tagged corpus\n\na\tX\nb\tY\n\nc\tZ\n",
           "# a comment\na\tX\nb\tY\n\n# more\nc\tZ\n",
           "-DOCSTART- -X- O\n\na p X\nb p Y\n\nc p Z\n",
           Utf16("a\tX\r\nb\tY\r\n\r\nc\tZ"),
       }) {
    EXPECT_EQ(Conll(text), "a/X b/Y | c/Z") << text;
  }
}

TEST(Conll, KeepsTokensThatLookLikeSomethingElse) {
  EXPECT_EQ(Conll("#tag\tO\n#\tO\nNew York\tB\n3-4\tO\n\"\tO\n"),
            "#tag/O #/O New York/B 3-4/O \"/O");
  EXPECT_EQ(Conll("# # B\nx y I\n"), "#/B x/I");
  EXPECT_EQ(Conll("1\tNUM\n2\tNUM\n"), "1/NUM 2/NUM");
}

TEST(Conll, SkipsTitlesHeadersAndCommentsOfATokensWidth) {
  for (const std::string body : {"a X\nb Y\n\nc Z\n", "a\tX\nb\tY\n\nc\tZ\n"}) {
    for (const char* top :
         {"My corpus\n\n", "CoNLL 2003\n\n", "My Corpus\nversion two\n\n",
          "My tagged corpus\nVersion 2\n\n", "word tag\n", "Token\tLabel\n\n",
          "#word\tner_tag\n", "# first\n", "# first\n\n", "#first one\n",
          "My corpus\n\nword tag\n# 1\n"}) {
      EXPECT_EQ(Conll(top + body), "a/X b/Y | c/Z") << top << body;
    }
  }
  EXPECT_EQ(Conll("My corpus\na\tX\nb\tY\n"), "a/X b/Y");
  EXPECT_EQ(Conll("# first\na X\n\n# second\nb Y\n"), "a/X | b/Y");
  EXPECT_EQ(Conll("word pos ner\n# sentence one\na p O\nb q B-X\n"),
            "a/O b/B-X");
  EXPECT_EQ(Conll("TRAINING DATA\n\na B-X\nb I-X\nc O\n"), "a/B-X b/I-X c/O");
  EXPECT_EQ(Conll("id form tag\n1 a X\n2 b Y\n", {2, 3}), "a/X b/Y");
  EXPECT_EQ(Conll("word tag\na X\n", {.read_tags = false}), "a");
}

TEST(Conll, KeepsRareTokensAtTheTop) {
  EXPECT_EQ(Conll("Wow INTJ\n\na X\nb X\n"), "Wow/INTJ | a/X b/X");
  EXPECT_EQ(Conll("\" ``\na DT\nb NN\n"), "\"/`` a/DT b/NN");
  EXPECT_EQ(Conll("the det\ncat noun\n"), "the/det cat/noun");
  EXPECT_EQ(Conll("word O\n# O\n\n#tag B-x\na O\n"),
            "word/O #/O | #tag/B-x a/O");
  EXPECT_EQ(Conll("# SYM\n1 NUM\n"), "#/SYM 1/NUM");
}

TEST(Conll, RefusesToGuess) {
  for (const char* text : {"My corpus\na X\nb Y\n", "My corpus\n\na det\nb n\n",
                           "My CORPUS\na\tX\nb\tY\n", "My corpus\na det\nb n\n",
                           "My DATA\na X\nb Y\n"}) {
    EXPECT_THAT(Conll(text), testing::ContainsRegex("^f:1: .*`title_lines`"));
    EXPECT_STARTS(Conll(text, {.title_lines = 0}), "My/");
    EXPECT_STARTS(Conll(text, {.title_lines = 1}), "a/");
  }
  EXPECT_STARTS(Conll("a O\nb o\nc O\n"), "f:2: the tag \"o\" differs");
  EXPECT_EQ(Conll("a O\nb o\n", {.exact_tags = true}), "a/O b/o");
  const std::string text = "a det\n\n# second\nb noun\n";
  EXPECT_THAT(Conll(text, {.title_lines = 0}),
              testing::ContainsRegex("^f:3: .*`comments`"));
  EXPECT_EQ(Conll(text, {.title_lines = 0, .comments = true}),
            "a/det | b/noun");
  EXPECT_EQ(Conll(text, {.title_lines = 0, .comments = false}),
            "a/det | #/second b/noun");
}

TEST(Conll, ChoosesColumns) {
  const std::string rest = "\t_\t_\t_\t_\t_\t_\n";
  const std::string conllu = "# text = don't\n1-2\tdon't\t_\t_" + rest +
                             "1\tdo\tdo\tAUX" + rest + "1.1\tgo\tgo\tVERB" +
                             rest + "2\tn't\tnot\tPART" + rest +
                             "\n1\t#\t#\tSYM" + rest;
  EXPECT_EQ(Conll(conllu), "do/AUX n't/PART | #/SYM");
  EXPECT_EQ(Conll(conllu, {.word_column = 3}), "do/AUX not/PART | #/SYM");

  const std::string numbered = "# id\n1\ta\tX\t-\n2\tb\tY\t-\n1\tc\tZ\t-\n";
  EXPECT_EQ(Conll(numbered, {2, 3}), "a/X b/Y | c/Z");
  EXPECT_STARTS(Conll(numbered), "f:2: the first of the 4 columns numbers");
  EXPECT_STARTS(Conll(numbered, {2, 5}), "f:2: there is no column 5");
  EXPECT_EQ(Conll("a\nb\n\nc\n", {.read_tags = false}), "a b | c");
}

TEST(Conll, ErrorsGiveTheLine) {
  EXPECT_STARTS(Conll("a\tX\n\nb\nc\tZ\n"), "f:3: \"b\" has 1 columns");
  EXPECT_STARTS(Conll("a\nb\tY\nc\tZ\n"), "f:1: \"a\" has 1 columns");
  EXPECT_STARTS(Conll("a\tX\n\tY\n"), "f:2:");
  EXPECT_STARTS(Conll("a,X\nb,Y\n"), "f:1: each line needs a word and a tag");
  EXPECT_STARTS(Conll("\n \n"), "f:1: the file has no tokens");
  EXPECT_STARTS(Conll("a\tX\n\xe9t\tY\n"), "f:2: this is not UTF-8");
  EXPECT_EQ(Conll("\xe9t\tY\n", {.encoding = "CP1252"}), "ét/Y");
}

TEST(SeriesCsv, ReadsFilesAsPeopleSaveThem) {
  for (const std::string& text : Tokens{
           "series,label,x,y\n0,a,1.5,-2\n0,a,3,4\n1,b,1000,0.25\n",
           "series,label,x,y\n0,a,1.5,-2\n1,b,1e3,.25\n0,a,+3,4",
           "\xef\xbb\xbfSeries , LABEL,x,y,\r\n0, a,1.5,−2,\r\n\r\n0.0,a "
           ",3,4,\r\n"
           "1,b,\"1,000\",0.25,\r\n,,,,\r\n",
           "sep=;\nseries;label;x;y\n0;a;1,5;-2\n0;a;3;4\n1;b;1.000;0,25\n",
           "Series,all\nA \"title\"\n\nx\tseries\ty\tlabel\r1.5\t0\t-2\ta\r"
           "3\t0\t4\ta\r1 000\t1\t0.25\tb\r",
           ",series,label,x,y\n0,0,a,1.5,-2\n1,0,a,3,4\n2,1,b,1000,0.25\n",
           Utf16("series|label|x|y\n0|\"a\"|1.5|-2\n0|a|3|4\n1|b|1000|0.25\n"),
       }) {
    EXPECT_EQ(Csv(text), "0:a 1:b [[[1.5, -2], [3, 4]], [[1000, 0.25]]]")
        << text;
  }
}

TEST(SeriesCsv, FollowsOptions) {
  const std::string text = "Run ID,y,note,x,label\n7,1,hi,2,a\n7,,,4,b\n";
  SeriesCsvOptions options = {.id_column = "run_id",
                              .label_per_step = true,
                              .value_columns = {"x", "y"},
                              .missing_value = -1};
  EXPECT_EQ(Csv(text, options), "7 [[[2, 1], [4, -1]]]");
  EXPECT_EQ(ParseSeriesCsv(text, "f", options)->step_labels,
            (Sentences{{"a", "b"}}));
  EXPECT_EQ(Csv("series,x\n0,1\n", {.require_labels = false}), "0 [[[1]]]");
  EXPECT_EQ(Csv("series;label;x\n0;a;1,234\n", {.decimal_mark = '.'}),
            "0:a [[[1234]]]");
}

TEST(SeriesCsv, ErrorsGiveTheLineAndTheCause) {
  const std::string start = "series,label,x\n0,\"a\nb\",0.5\n\n";
  for (const auto& [row, message] :
       std::vector<std::pair<std::string, std::string>>{
           {"1,a,", "the column \"x\" has no value"},
           {"1,a,NaN", "the column \"x\" has no value"},
           {"1,a,3 kg", "the column \"x\" has \"3 kg\", which is not"},
           {"1,a,1e40", "the column \"x\" has \"1e40\", which is not"},
           {"1,a,\"1,5\"", "the column \"x\" has \"1,5\", but this file's"},
           {"1,a,1,5", "the row has 4 cells"},
           {"1,,2", "the column \"label\" is empty"},
           {"Total,,2", "the column \"series\" is \"Total\""},
           {"0,c,2", "the series \"0\" has the label \"c\" here"},
           {"1,\"a,2\n1,a,2", "a quote in this row is never closed"}}) {
    EXPECT_STARTS(Csv(start + row), "f:5: " + message);
  }
  EXPECT_STARTS(Csv("series;label;x\n0;a;1,234\n"),
                "f:2: \"1,234\" could be 1234 or 1.234");
  EXPECT_EQ(Csv("id;label;x\n0;a;1\n"),
            "f:1: there is no id column \"series\"; the header seems to be "
            "\"id\", \"label\", \"x\". Set `id_column`, or use ReadTableCsv "
            "if each row is an example");
  EXPECT_STARTS(Csv("series,x\n0,1\n"), "f:1: there is no label column");
  EXPECT_STARTS(Csv("series,label,x,x\n"), "f:1: two columns are named \"x\"");
  EXPECT_STARTS(Csv("series,label,x\n"), "f:1: there are no rows");
  EXPECT_STARTS(Csv(""), "f:1: the file is empty");
}

TEST(SeriesCsv, RefusesStrayQuotes) {
  const std::string header = "series,x,label,note\n";
  for (const char* rows : {"a,1,\"up,\nb,2,down,\nc,3,up\",\n",
                           "a,1,up,\"so\nb,2,down,\n\nc,3,up,so\"\n",
                           "\"a,1,up,\nb,2,\"down\",\n"}) {
    EXPECT_STARTS(Csv(header + rows, {.value_columns = {"x"}}),
                  "f:2: a quote in this row runs on to line");
  }
  const std::string text = "series,x,label\na,1,\"up\nb,2,down\nc,3,up\"\n";
  EXPECT_STARTS(Csv(text), "f:2: a quote in this row runs on to line 4");
  EXPECT_STARTS(Csv(text, {.multiline_cells = true}), "a:up\nb,2");
  EXPECT_STARTS(Csv("series,x,label\na,1,up\nb,2,up\"\n"),
                "f:3: the label \"up\\\"\" differs from \"up\" on line 2");
  EXPECT_EQ(
      Csv(header + "a,1,up,\"well, yes\nand no\"\n", {.value_columns = {"x"}}),
      "a:up [[[1]]]");
}

TEST(SeriesCsv, NeedsOneLabelForEachSeries) {
  const std::string header = "series,x,label\n";
  for (const char* rows :
       {"a,1,up\na,2,\nb,3,down\n", "a,1,NA\nb,3,down\na,2,up\n",
        "a,1,up\na,2\nb,3,down\n",
        "a,1,up\na,2,up\nseries,x,label\nb,3,down\n"}) {
    EXPECT_EQ(Csv(header + rows), "a:up b:down [[[1], [2]], [[3]]]") << rows;
  }
  const std::string text = header + "a,1,up\nb,2,NA\n";
  EXPECT_STARTS(Csv(text), "f:3: the column \"label\" has \"NA\", which means");
  EXPECT_EQ(Csv(text, {.require_labels = false}), "a b [[[1]], [[2]]]");
  EXPECT_EQ(Csv(text, {.missing_text = {}}), "a:up b:NA [[[1]], [[2]]]");
  EXPECT_STARTS(Csv(header + "a,1,up\na,2,\n", {.label_per_step = true}),
                "f:3: the column \"label\" is empty");
  EXPECT_STARTS(Csv(header + "NA,1,up\n"), "f:2: the column \"series\" is");
  EXPECT_STARTS(Csv(header + "a,1,7\na,2,7\na,7\n"), "f:4: the row has 2");
  EXPECT_STARTS(Csv("series,x,y,label\na,1\n", {.missing_value = 0}),
                "f:2: the row has 2");
}

TEST(Readers, NameOtherKindsOfFile) {
  for (const auto& [start, kind] :
       std::vector<std::pair<std::string, std::string>>{
           {"\x1f\x8b\x08", "gzip"},
           {"BZh91AY&SY", "bzip2"},
           {"\3757zXZ", "xz"},
           {"\x28\xb5\x2f\xfd", "Zstandard"},
           {"PK\3\4", "zip archive"},
           {"PAR1\x15", "Parquet"},
           {"\x80\4\x95", "pickle"},
           {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"}}) {
    const std::string bytes = start + std::string(20, '\1');
    EXPECT_ERROR(ParseConll(bytes, "f", {.encoding = "CP1252"}), kind);
    EXPECT_ERROR(ParseSeriesCsv(bytes, "f"), kind);
    EXPECT_ERROR(ParseTableCsv(bytes, "f"), kind);
    EXPECT_ERROR(ParseNpy(bytes), kind);
    EXPECT_ERROR(ParseSafetensors(bytes), kind);
    EXPECT_ERROR(Checkpoint().RestoreFromBuffer(bytes), kind);
  }
  EXPECT_ERROR(ParseSafetensors(SerializeNpy(List({1}))), "ReadNpy");
  EXPECT_ERROR(ParseNpy(*SerializeSafetensors({{{"x", List({1})}}})),
               "ReadSafetensors");
}

TEST(Vocabulary, RanksWordsAndSortsLabels) {
  const Sentences text = {{"b", "c", "rare", "c"}, {}, {"a", "c", "b", "a"}};
  const Vocabulary words = Vocabulary::Build(text, {.min_count = 2}).value();
  EXPECT_THAT(words.tokens(), ElementsAre("<pad>", "<unk>", "c", "a", "b"));
  const RaggedTensor ids = words.Encode(text).value();
  EXPECT_EQ(ids, RaggedList<int32_t>({{4, 2, 1, 2}, {}, {3, 2, 4, 3}}));
  EXPECT_THAT(words.Decode(ids)->at(0), ElementsAre("b", "c", "<unk>", "c"));
  EXPECT_EQ(Vocabulary::Build(text, {.max_size = 3})->size(), 3);
  EXPECT_ERROR(words.Decode(List<int64_t>({5})), "id 5 is outside");

  const Vocabulary labels =
      Vocabulary::FromLabels(Tokens{"10", "cat", "9", "10"});
  EXPECT_THAT(labels.tokens(), ElementsAre("9", "10", "cat"));
  EXPECT_ERROR(labels.Id("dog"), "3 entries: 9, 10, cat");
  EXPECT_ERROR(labels.Id("Cat"), "but \"cat\" is");
}

TEST(Standardizer, UsesThePopulationDeviationOfEachChannel) {
  const RaggedTensor series = RaggedList({{{1, 5}}, {}, {{5, 5}}}, 1);
  const Standardizer standardizer = Standardizer::Fit(series).value();
  EXPECT_THAT(standardizer.mean(), ElementsAre(3, 5));
  EXPECT_THAT(standardizer.scale(), ElementsAre(2, 1));
  const RaggedTensor standard = standardizer.Apply(series).value();
  EXPECT_EQ(standard.values(), List({{-1, 0}, {1, 0}}));
  EXPECT_EQ(standardizer.Invert(standard).value(), series);

  const Dataset examples = Dataset::FromTensors({{"x", series}});
  EXPECT_EQ(Standardizer::Fit(examples, "x")->scale(), standardizer.scale());
  EXPECT_ERROR(Standardizer::Fit(examples.PaddedBatch(2), "x"), "padding");
  EXPECT_EQ(standardizer.Apply(examples, "x")->ToVector().value(),
            Dataset::FromTensors({{"x", standard}}).ToVector().value());
  EXPECT_ERROR(
      standardizer.Apply(Dataset::FromTensors({{"x", List({{1, 2, 3}})}}), "x"),
      "2 channels");
  EXPECT_ERROR(standardizer.Apply(List({1, 2, 3})), "2 channels");
  EXPECT_ERROR(Standardizer::Fit(List({{1}, {NAN}})), "row 1 has nan");
  EXPECT_ERROR(Standardizer().Apply(series), "empty");
}

TEST(Standardizer, TakesRaggedScalarsAsOneChannel) {
  const RaggedTensor series = RaggedList({{1, 5}, {1, 5}, {}});
  EXPECT_EQ(Standardizer::Fit(series)->Apply(series).value(),
            RaggedList({{-1, 1}, {-1, 1}, {}}));
  EXPECT_THAT(Standardizer::Fit(Dataset::FromTensors({{"x", series}}), "x")
                  .value()
                  .mean(),
              ElementsAre(3));
}

TEST(Standardizer, TakesAColumnOfScalarsAsOneChannel) {
  const Tensor column = List({1, 3});
  const Standardizer standardizer = Standardizer::Fit(column).value();
  EXPECT_EQ(standardizer.Apply(column).value(), List({-1, 1}));
  const Dataset scalars = Dataset::FromTensors({{"x", List({1, 3, 3, 1})}});
  const Dataset batches = scalars.Batch(2, {.drop_remainder = true});
  for (const Dataset& data : {scalars, batches, scalars.Batch(3)}) {
    EXPECT_THAT(Standardizer::Fit(data, "x")->mean(), ElementsAre(2));
  }
  const auto first = [&](const Dataset& data) {
    const Dataset standard = standardizer.Apply(data, "x").value();
    return standard.Batch(2).ToVector()->at(0).Get<Tensor>("x").value();
  };
  EXPECT_EQ(first(scalars), List({-1, 1}));
  EXPECT_EQ(first(batches), List({{-1, 1}, {1, -1}}));
  EXPECT_EQ(first(Dataset::FromTensors({{"x", List({{1, 3}, {3, 1}})}})),
            List({{-1, 1}, {1, -1}}));

  EXPECT_ERROR(Standardizer::Fit(List({{1, 3}})), "one row of 2 channels");
  EXPECT_ERROR(Standardizer::Fit(Dataset::FromExamples({{{"x", column}}}), "x"),
               "one row of 2 channels");
  EXPECT_ERROR(Standardizer::Fit(List<double>({-1e200, 1e200})), "overflows");
}

TEST(Preprocessing, IsSavedWithTheModel) {
  Vocabulary words = Vocabulary::FromTokens({"", "a b\n", "\xff"}, 0).value();
  Standardizer scales = Standardizer::Fit(List({{0}, {0.2}})).value();
  const std::string saved =
      *Checkpoint().Add("words", words).Add("x", scales).SaveToBuffer();
  Vocabulary new_words;
  Standardizer new_scales;
  EXPECT_OK(Checkpoint()
                .Add("words", new_words)
                .Add("x", new_scales)
                .RestoreFromBuffer(saved)
                .status());
  EXPECT_EQ(new_words.tokens(), words.tokens());
  EXPECT_EQ(new_words.Id("\xff").value(), 2);
  EXPECT_EQ(new_words.Id("other").value(), 0);
  EXPECT_EQ(new_scales.mean(), scales.mean());
  EXPECT_EQ(new_scales.scale(), scales.scale());
}

}  // namespace
}  // namespace lithe
