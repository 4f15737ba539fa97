;; What did the paid orders bring in, and who are the three best customers?
;; signature: (orders [{customer :string, status :string, amount :float, coupon :string?}])
;;   -> {revenue :float, with_coupon :int, top [{customer :string, orders :int, total :float}]}

(defn summary [[customer orders]]
  {:customer customer
   :orders (count orders)
   :total (sum-by :amount orders)})

(let [paid (filter #(= (:status %) "paid") data/orders)]
  {:revenue (sum-by :amount paid)
   :with_coupon (count (filter :coupon paid))
   :top (->> paid
             (group-by :customer)
             (map summary)
             (sort-by :total >)
             (take 3))})
