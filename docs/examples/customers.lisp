(ns customers "Finds customers, and writes to them.")

(def sender "The name that signs each email." "The Shop")

(defn- subject-for [topic]
  (str sender ": " topic))

(defn greeting
  "How to address a customer."
  [name]
  (str "Dear " (first (clojure.string/split name #" "))))

(defn email-of
  "The address of the customer with this name."
  {:visibility :discoverable}
  [name]
  (:email (tool/find-customer {:name name})))

(defn notify
  "Sends a customer an email on a topic."
  {:effect :write}
  [name topic]
  (tool/send-email {:to (email-of name) :subject (subject-for topic)}))
