#include "lithe/readers.h"

#include "lithe/preprocessing.h"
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
            "\"id\", \"label\", \"x\"");
  EXPECT_STARTS(Csv("series,x\n0,1\n"), "f:1: there is no label column");
  EXPECT_STARTS(Csv("series,label,x,x\n"), "f:1: two columns are named \"x\"");
  EXPECT_STARTS(Csv("series,label,x\n"), "f:1: there are no rows");
  EXPECT_STARTS(Csv(""), "f:1: the file is empty");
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
