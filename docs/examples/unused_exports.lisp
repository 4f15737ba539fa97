;; The names that a TypeScript file exports and none imports.
;; tool glob: (pattern :string) -> [:string]
;; tool read: (path :string) -> :string
(defn exported [{:keys [file text]}]
  (for [[_ name] (re-seq #"export\s+(?:const|function|class|type|interface)\s+(\w+)" text)]
    {:file file :name name}))

(defn imported [{:keys [text]}]
  (for [[_ names] (re-seq #"import\s+(?:type\s+)?\{([^}]+)\}" text)
        [_ name] (re-seq #"(?:type\s+)?(\w+)(?:\s+as\s+\w+)?" names)]
    name))

(let [sources (for [file (tool/glob {:pattern "src/**/*.ts"})]
                {:file file :text (tool/read {:path file})})
      exports (mapcat exported sources)
      used (set (mapcat imported sources))
      unused (remove #(contains? used (:name %)) exports)]
  {:total_exports (count exports) :unused_exports (count unused) :unused (take 50 unused)})
