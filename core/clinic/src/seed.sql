DELETE FROM audit_log;
DELETE FROM payments;
DELETE FROM claims;
DELETE FROM patients;

-- Invented people. Their numbers extend one another, and two share a name.
INSERT INTO patients VALUES
    (7, 'K-2041', 'Ada Okafor', '1991-07-09', '555-0141', ''),
    (8, 'K-33070', 'Mario Lopes', '1980-04-03', '555-0170', ''),
    (9, 'K-3307', 'Maria Lopez', '1980-03-04', '555-0107', 'Prefers mornings'),
    (10, 'K-3307-B', 'Mia Lopez', '2012-10-21', '555-0107', ''),
    (11, 'K-5120', 'Maria Lopez', '1964-12-30', '555-0120', ''),
    (12, 'K-4418', 'Chen Wei', '1975-11-20', '555-0118', 'Needs an interpreter'),
    (13, 'K-6652', 'Zoë O''Brien', '1988-02-14', '555-0152', '');
INSERT INTO claims VALUES
    (101, 12, 64.0, 'Annual check-up', 'visit', 0, '2024-01-15 09:12:00'),
    (102, 7, 18.25, 'Blood panel', 'lab', 0, '2024-02-02 10:40:00'),
    (103, 9, 80.0, 'First consultation', 'visit', 0, '2024-02-19 14:05:00'),
    (104, 8, 33.1, 'Mixed up with K-3307 at the desk', 'pharmacy', 1, '2024-03-08 16:30:00');
INSERT INTO payments VALUES (501, 12, 64.0);
