lithe_test(data lithe_data)
