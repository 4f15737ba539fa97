;; Reminds each customer whose order is still pending, and gives the addresses that it wrote to.
;; signature: (orders [{id :int, customer :string, status :string}]) -> [:string]
;; tool find-customer: (name :string) -> {name :string, email :string}
;; tool send-email: (to :string, subject :string) -> :bool

(for [{:keys [id customer status]} data/orders
      :when (= status "pending")
      :let [email (:email (tool/find-customer {:name customer}))]]
  (do (tool/send-email {:to email :subject (str "Order " id " is waiting for payment")})
      (println "reminded" customer)
      email))
