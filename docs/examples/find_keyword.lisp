;; The files that mention a keyword, and their lengths.
;; signature: (pattern :string, keyword :string) -> {matched :int, files [{file :string, lines :int}]}
;; tool glob: (pattern :string) -> [:string]
;; tool read: (path :string) -> :string
(let [files (for [file (take 20 (tool/glob {:pattern data/pattern}))
                  :let [text (tool/read {:path file})]
                  :when (str/includes? text data/keyword)]
              {:file file :lines (count (str/split-lines text))})]
  {:matched (count files) :files files})
