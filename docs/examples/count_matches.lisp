;; How many lines match a regex.
;; signature: (pattern :string) -> {matches :int}
;; tool grep: (pattern :string) -> [{path :string, line :int, text :string}]
{:matches (count (tool/grep {:pattern data/pattern}))}
