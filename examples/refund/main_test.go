package main

func Example() {
	main()
	// Output:
	// 40: completed, paid: Refund the order to the customer
	// 900: awaiting-approval
	//   the manager sees {"amount":900} from support: Refunds over 500 need approval (big_refund)
	// 900: completed, paid: Refund the order to the customer
	// 25000: rejected, refused by policy: Refunds over 10000 go through finance (refund_cap)
}
