use largest::largest;

#[test]
fn three_numbers() {
    assert_eq!(largest(&[3, 9, 4]), 9);
}

#[test]
fn one_number() {
    assert_eq!(largest(&[5]), 5);
}

#[test]
fn negative_numbers() {
    assert_eq!(largest(&[-7, -2, -5]), -2);
}
