;; The modules that each TypeScript file imports.
;; tool glob: (pattern :string) -> [:string]
;; tool read: (path :string) -> :string
(let [files (tool/glob {:pattern "src/**/*.ts"})]
  {:file_count (count files)
   :dependencies (for [file (take 30 files)]
                   {:file file
                    :imports (map second (re-seq #"from ['\"]([^'\"]+)['\"]" (tool/read {:path file})))})})
