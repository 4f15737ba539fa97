;; Evaluates each string in a file, in a namespace of its own, and writes a line of JSON for each.
(require '[clojure.edn :as edn] '[clojure.string :as str] '[clojure.walk :as walk])

(defn quoted [text]
  (let [escape #(if (or (not (<= 32 (int %) 126)) (#{\" \\} %)) (format "\\u%04x" (int %)) %)]
    (str \" (apply str (map escape text)) \")))

(defn json [x]
  (cond
    (nil? x) "null"
    (or (ratio? x) (decimal? x)) (str (double x))
    (or (boolean? x) (number? x)) (str x)
    (keyword? x) (quoted (subs (str x) 1))
    (set? x) (json {"$set" (vec x)})
    (map? x) (if (every? (some-fn string? keyword?) (keys x))
               (str "{" (str/join "," (for [[k v] x] (str (json k) ":" (json v)))) "}")
               (json {"$map" (vec x)}))
    (or (sequential? x) (.isArray (class x))) (str "[" (str/join "," (map json x)) "]")
    :else (quoted (str x))))

(defn judge [source inputs]
  (binding [*ns* (create-ns (gensym "program")) *out* (java.io.StringWriter.) *err* (java.io.StringWriter.)]
    (refer-clojure)
    (require '[clojure.string :as str] '[clojure.set :as set] '[clojure.walk :as walk] '[clojure.math :as math])
    (doseq [[k v] (walk/keywordize-keys inputs)]
      (intern (create-ns 'data) (symbol (name k)) v))
    (try
      (let [value (load-string source)]
        (json {:value value :printed (pr-str value)}))
      (catch Throwable error
        (json {:error (str (or (ex-cause error) error))})))))

(let [{:strs [sources inputs]} (edn/read-string (slurp (first *command-line-args*) :encoding "UTF-8"))]
  (doseq [source sources]
    (println (judge source inputs))))
