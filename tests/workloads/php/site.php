<?php
/* A page for a server. With QUERY_STRING=truth it gives the backtrace of its busiest function. */
namespace Site;

require __DIR__ . '/truth.php';

class Catalog
{
    public function rows(): \Generator
    {
        for ($id = 0; $id < 300; $id++) {
            yield ['id' => $id, 'title' => "Item <$id>"];
        }
    }
}

class Page
{
    public function render(Catalog $catalog): string
    {
        return implode("\n", array_map([$this, 'cell'], iterator_to_array($catalog->rows())));
    }

    public function cell(array $row): string
    {
        return htmlspecialchars($row['title']) . $this->price($row['id']);
    }

    private function price(int $id): int
    {
        if ($_SERVER['QUERY_STRING'] === 'truth') {
            exit('truth ' . own_backtrace(1));
        }
        for ($i = 0; $i < 1000; $i++) {
            $id = ($id * 31 + $i) % 1000003;
        }
        return $id;
    }
}

echo (new Page())->render(new Catalog());
