#include "absl/strings/str_join.h"
#include "lithe/readers.h"
#include "tests/runtime/support.h"

namespace lithe {
namespace {

using testing::ElementsAre;

// "columns: features labels", or the error.
std::string Table(std::string_view text, const TableCsvOptions& options = {}) {
  const auto file = ParseTableCsv(text, "f", options);
  if (!file.ok()) return ErrorOf(file);
  return absl::StrJoin(file->columns, ",") + ": " + file->features.ToString() +
         " " + absl::StrJoin(file->labels, ",");
}

TEST(TableCsv, ReadsFilesAsPeopleSaveThem) {
  for (const char* text : {
           "x,y,label\n1.5,1,a\n1000,0,b\n",
           "Label,x,y\r\n a ,1.5,True\r\n\r\n\"b\",1e3,false\r\n,,\r\n",
           "\xef\xbb\xbfx;y;label;\n1,5;1;a;\n1.000;0;b\u00a0;\n",
           "Flowers\nrows,2\n\nx\tlabel\ty\r1.5\ta\t1\r1 000\tb\t0",
           ",x,y,label\n0,1.5,1,a\n,x,y,label\n1,1000,0,b\n",
       }) {
    EXPECT_EQ(Table(text), "x,y: [[1.5, 1], [1000, 0]] a,b") << text;
  }
}

TEST(TableCsv, FindsAHeaderWithNoNameToGoBy) {
  for (const char* text : {"x,y\n1.5,2\n3,4\n", "x;y\n1,5;2,0\n3;4\n",
                           "Made by me, today, here\n\nx|y\n1.5|2\n3|4\n",
                           "rows,2\nx,y\n1.5,2\n3,4\n"}) {
    EXPECT_EQ(Table(text, {.label_column = ""}), "x,y: [[1.5, 2], [3, 4]] ")
        << text;
  }
  EXPECT_EQ(Table("0,1,2\n4,5,6\n", {.label_column = ""}),
            "0,1,2: [[4, 5, 6]] ");
  EXPECT_EQ(Table("2019,2020,label\n1,2,a\n"), "2019,2020: [[1, 2]] a");
}

TEST(TableCsv, NeverTakesAnExampleForTheHeader) {
  for (const char* text :
       {"1,2\n3,4\n", "1;2\nNA;NA\n3;4\n", "1,2,a\n3,4,b\n"}) {
    EXPECT_ERROR(ParseTableCsv(text, "f", {.require_labels = false}),
                 "f:1: the row \"1\", \"2\"");
  }
  EXPECT_EQ(Table("1,5;2;a\n3;4;b\n", {.column_names = {"x", "y", "label"}}),
            "x,y: [[1.5, 2], [3, 4]] a,b");
}

TEST(TableCsv, ChoosesColumnsByName) {
  const std::string text =
      "Id,Town,Rooms,Floor Area,Price\n7,Ayr,2,50,1.5\n8,NA,3,70,2.5\n";
  const TableCsvFile file = ParseTableCsv(text, "f",
                                          {.target_columns = {"price"},
                                           .text_columns = {"town"},
                                           .ignore_columns = {"id"}})
                                .value();
  EXPECT_THAT(file.columns, ElementsAre("Rooms", "Floor Area"));
  EXPECT_EQ(file.features, List({{2, 50}, {3, 70}}));
  EXPECT_EQ(file.targets, List({{1.5}, {2.5}}));
  EXPECT_THAT(file.text.at("town"), ElementsAre("Ayr", "NA"));
  EXPECT_THAT(file.lines, ElementsAre(2, 3));
  EXPECT_EQ(Table(text, {.label_column = "rooms",
                         .feature_columns = {"price", "floor_area"}}),
            "Price,Floor Area: [[1.5, 50], [2.5, 70]] 2,3");
  EXPECT_ERROR(ParseTableCsv(text, "f", {.label_column = "town"}),
               "\"Id\" seems to number the rows");
  EXPECT_ERROR(
      ParseTableCsv(text, "f",
                    {.label_column = "rooms", .feature_columns = {"rooms"}}),
      "give it one role");
  EXPECT_EQ(
      ParseTableCsv("x,label\n1,0.5\n", "f", {.target_columns = {"label"}})
          ->targets,
      List({{0.5}}));
  EXPECT_EQ(Table("x\n1\n", {.target_columns = {"y"}, .require_labels = false}),
            "x: [[1]] ");
}

TEST(TableCsv, HandlesMissingCells) {
  const std::string text = "x,label\n1,a\n,b\n3,NA\n4,c\n";
  EXPECT_ERROR(ParseTableCsv(text, "f"), "f:3: the column \"x\" has no value");
  EXPECT_ERROR(ParseTableCsv(text, "f", {.missing_value = 0}),
               "f:4: the column \"label\" has \"NA\"");
  EXPECT_EQ(Table(text, {.drop_incomplete_rows = true}), "x: [[1], [4]] a,c");
  EXPECT_EQ(Table(text, {.missing_value = -1, .drop_incomplete_rows = true}),
            "x: [[1], [-1], [4]] a,b,c");
  EXPECT_EQ(Table(text, {.require_labels = false, .missing_value = 0}),
            "x: [[1], [0], [3], [4]] ");
  EXPECT_ERROR(ParseTableCsv("x,y\n1,\n", "f",
                             {.target_columns = {"y"}, .missing_value = 0}),
               "f:2: the column \"y\" has no value");
  EXPECT_ERROR(
      ParseTableCsv("x,label\n,a\n", "f", {.drop_incomplete_rows = true}),
      "none is left");
}

TEST(TableCsv, TellsProseFromSwallowedRows) {
  const std::string start =
      "text,label\nfine,up\nso so,down\nN/A,up\nno,down\n";
  const TableCsvOptions options = {.text_columns = {"text"}};
  const auto file =
      ParseTableCsv(start + "\"Well, yes\nand, no\",up\n", "f", options);
  ASSERT_TRUE(file.ok()) << file.status();
  EXPECT_EQ(file->text.at("text"),
            std::vector<std::string>(
                {"fine", "so so", "N/A", "no", "Well, yes\nand, no"}));
  EXPECT_ERROR(ParseTableCsv(start + "\"Well,down\n5\",up\n", "f", options),
               "f:6: a quote in this row runs on to line 7");
  // Labels that never recur say nothing of a swallowed one.
  EXPECT_ERROR(ParseTableCsv("text,label\na,b\n\"c,d\ne\",f\n", "f", options),
               "f:3: a quote in this row runs on to line 4");
}

TEST(TableCsv, IgnoresTheRest) {
  const auto file =
      ParseTableCsv("id,Date,Text,,Label\n7,3 May,good,x,up\n", "f",
                    {.text_columns = {"text"}, .ignore_columns = {"*"}});
  ASSERT_TRUE(file.ok()) << file.status();
  EXPECT_EQ(file->features.TypeString(), "f32[1, 0]");
  EXPECT_EQ(file->text.at("text"), std::vector<std::string>{"good"});
  EXPECT_ERROR(ParseTableCsv("x,label\n1,a\n", "f", {.ignore_columns = {"*"}}),
               "there is no column of features");
}

TEST(TableCsv, NamesTheHeaderOfATableOfText) {
  EXPECT_ERROR(
      ParseTableCsv("review,mood\na,up\nb,up\nc,up\nd,up\ne,up\n42,up\n", "f"),
      "the header seems to be \"review\", \"mood\"");
}

TEST(TableCsv, ErrorsGiveTheLineAndTheCause) {
  for (const auto& [rows, message] :
       std::vector<std::pair<std::string, std::string>>{
           {"b,red,2", "the column \"x\" has \"red\", which is not"},
           {"b,2", "the row has 2 cells"},
           {"b,1,2,3", "the row has 4 cells"},
           {"A,1,2", "the label \"A\" differs from \"a\" on line 2"},
           {"Total,1,2", "this last row seems to hold totals"},
           {"\"b,1,2\nb\",1,2", "a quote in this row runs on to line 4"}}) {
    EXPECT_ERROR(ParseTableCsv("label,x,y\na,1,2\n" + rows, "f"),
                 "f:3: " + message);
  }
  EXPECT_EQ(Table("label,x\na,1\nA,2\n", {.exact_labels = true}),
            "x: [[1], [2]] a,A");
  EXPECT_ERROR(ParseTableCsv("x,kind\n1,a\n", "f"),
               "\"x\", \"kind\". Set `label_column`");
  EXPECT_ERROR(ParseTableCsv("x,label\n", "f"), "there are no rows");
  EXPECT_ERROR(ParseTableCsv("label\na\n", "f"), "no column of features");
  EXPECT_ERROR(ParseTableCsv("", "f"), "the file is empty");
}

}  // namespace
}  // namespace lithe
