"""What an analysis gives, and how it is shown: columns, tables, trees and units."""
